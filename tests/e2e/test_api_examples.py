"""The examples of common API shapes, each run against an imitation of its API on loopback."""

from datetime import date, datetime, timedelta
from decimal import Decimal

import pytest
from harness import Reply
from imitating import DAY, HOUR, KEY, MARCH, MINUTE, install, stamp, table


def asked(api, parameter):
    """The parameter in each request since the last call."""
    values = [request.query.get(parameter) for request in api.requests]
    api.requests.clear()
    return values


def test_binance_klines_fill_each_day_exactly(lake, api):
    def prices(symbol, minute):
        base = {"BTCUSDT": 60_000, "ETHUSDT": 3000}[symbol] + minute % 97
        return [f"{base + step}.00000001" for step in (1, 3, 0, 2)]

    def answer(request):
        query = request.query
        assert (request.path, query["interval"]) == ("/api/v3/klines", "1m")
        minutes = range(-(-int(query["startTime"]) // 60_000), int(query["endTime"]) // 60_000 + 1)
        bars = [
            [m * 60_000, *prices(query["symbol"], m), "1.5", m * 60_000 + 59_999, "9.25", 7, "1", "2", "0"]
            for m in minutes[: min(int(query.get("limit", 500)), 1000)]
        ]
        return Reply(bars, headers={"x-mbx-used-weight-1m": 2 * len(api.requests)})

    install("binance-klines", lake, api, answer)
    for day in (1, 0, 1):
        lake.tarn("run", "klines", "--slot", stamp(MARCH + day * DAY))
    assert sorted(asked(api, "symbol")) == ["BTCUSDT"] * 4 + ["ETHUSDT"] * 4
    assert table(lake, "market.klines") == [
        (symbol, time, *map(Decimal, [*prices(symbol, int(time.timestamp()) // 60), "1.5", "9.25"]), 7)
        for symbol in ("BTCUSDT", "ETHUSDT")
        for time in (MARCH + n * MINUTE for n in range(2 * 1440))
    ]


def test_stripe_transactions_arrive_once_across_a_failure_and_a_tie(lake, api):
    def transaction(n):
        created = int(MARCH.timestamp()) + n // 3
        money = {"currency": "usd", "amount": n * 100, "fee": 30, "net": n * 100 - 30, "fee_details": []}
        return {"id": f"txn_{n * 7919 % 1009}", "created": created, "type": "charge", **money}

    def answer(request):
        if request.headers["Authorization"] != f"Bearer {KEY}" or len(api.requests) == fails_at:
            return Reply({"error": {"type": "invalid_request_error", "message": "Not permitted"}}, 403)
        query, size = request.query, min(int(request.query.get("limit", 10)), 100)
        data = [transaction(n) for n in reversed(range(count))]
        if "starting_after" in query:
            data = data[[record["id"] for record in data].index(query["starting_after"]) + 1 :]
        data = [record for record in data if record["created"] >= int(query.get("created[gte]", 0))]
        return {"object": "list", "url": request.path, "has_more": len(data) > size, "data": data[:size]}

    def run(hour, status=0):
        lake.tarn("run", "balance_transactions", "--slot", stamp(MARCH + hour * HOUR), status=status)

    install("stripe", lake, api, answer)
    count, fails_at = 250, None
    run(0)
    assert asked(api, "starting_after") == [None, transaction(150)["id"], transaction(50)["id"]]
    count, fails_at = 400, 2
    run(1, status=1)
    count = 410
    run(1)
    assert asked(api, "created[gte]") == [str(transaction(249)["created"])] * 3
    run(2)
    assert table(lake, "stripe.balance_transactions") == sorted(
        (transaction(n)["id"], MARCH + timedelta(seconds=n // 3), "charge", "usd", n * 100, 30, n * 100 - 30)
        for n in range(410)
    )


def test_open_meteo_arrays_become_one_row_for_each_city_and_hour(lake, api):
    def weather(latitude, time):
        return round(latitude / 4 + time.hour, 1), None if time.hour == 5 else time.day / 10

    def answer(request):
        query = request.query
        assert (request.path, query["timeformat"]) == ("/v1/archive", "unixtime")
        first, last = (datetime.fromisoformat(query[key] + "T00:00Z") for key in ("start_date", "end_date"))
        times = [first + n * HOUR for n in range((last + DAY - first) // HOUR)]
        values = zip(*(weather(float(query["latitude"]), time) for time in times), strict=True)
        variables = dict(zip(query["hourly"].split(","), values, strict=True))
        return {
            "latitude": float(query["latitude"]),
            "timezone": "GMT",
            "hourly_units": {"time": "unixtime", "temperature_2m": "°C", "precipitation": "mm"},
            "hourly": {"time": [int(time.timestamp()) for time in times], **variables},
        }

    install("open-meteo", lake, api, answer)
    for day in (0, 1):
        lake.tarn("run", "weather", "--slot", stamp(MARCH + day * DAY))
        assert sorted(asked(api, "longitude")) == ["-70.67", "13.41"]
    assert table(lake, "weather.hourly") == [
        (city, MARCH + n * HOUR, *weather(latitude, MARCH + n * HOUR))
        for city, latitude in [("Berlin", 52.52), ("Santiago", -33.45)]
        for n in range(2 * 24)
    ]


SPENT = {
    "Information": f"We have detected your API key as {KEY} and our standard API rate limit is 25 a day."
}


def daily_series(request, closes):
    assert (request.query["function"], request.query["apikey"]) == ("TIME_SERIES_DAILY", KEY)
    same = {"1. open": "1.1000", "2. high": "9.0001", "3. low": "0.5000", "5. volume": "4018354"}
    return {
        "Meta Data": {"2. Symbol": request.query["symbol"], "4. Output Size": "Compact"},
        "Time Series (Daily)": {f"2024-03-0{day}": same | {"4. close": closes[day]} for day in closes},
    }


def daily_rows(closes):
    return [
        (symbol, date(2024, 3, day), *map(Decimal, ["1.1", "9.0001", "0.5", closes[day]]), 4018354)
        for symbol in ("IBM", "MSFT")
        for day in sorted(closes)
    ]


def test_alpha_vantage_days_are_merged_and_a_limit_message_is_waited_out(lake, api):
    closes = {5: "5.0000", 4: "4.0000"}
    install(
        "alpha-vantage", lake, api, lambda r: SPENT if len(api.requests) == 2 else daily_series(r, closes)
    )
    lake.tarn("run", "daily_prices")
    assert len(api.requests) == 3
    closes = {6: "6.0000", 5: "5.5000"}
    # The schedule's present slot stands in for tomorrow's run.
    slot = datetime.fromisoformat(lake.json("runs")[0]["slot"]) + DAY
    lake.tarn("run", "daily_prices", "--slot", stamp(slot))
    assert table(lake, "market.daily_prices") == daily_rows({4: "4", 5: "5.5", 6: "6"})
    assert [p for p in lake.folder.rglob("*") if p.is_file() and KEY.encode() in p.read_bytes()] == []


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [(SPENT, 75, "again"), ({"Error Message": "Invalid API call."}, 1, "Invalid API call.")],
)
def test_alpha_vantage_refusal_with_status_200_publishes_nothing(lake, api, body, status, message):
    install("alpha-vantage", lake, api, lambda request: body)
    error = lake.error("run", "daily_prices", status=status)
    assert message in error
    assert KEY not in error
    assert lake.json("tables") == []
    assert len(api.requests) < 10
