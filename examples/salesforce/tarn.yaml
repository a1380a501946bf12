# Polls and downloads count against the org's daily requests, of which this leaves most to others.
limits:
  your-org.my.salesforce.com: {budget: 5000, per: 1d}
