# A repository's issues, comments, pull requests and reviews, each in its latest state. Needs GITHUB_TOKEN.
schedule: "@hourly"
source:
  http:
    url: https://api.github.com/repos/octocat/Hello-World/{{ stream }}
    params: {per_page: 100}
    headers: {Accept: application/vnd.github+json}
    auth: {type: bearer, token: "${GITHUB_TOKEN}"}
    paginate: {type: link_header}
table:
  name: github.{{ stream }}
  mode: merge
  key: id
  columns:
    id: {type: long, required: true}
    author: {from: user.login, type: string}
    body: string
  extra: ignore
streams:
  # No request tells what was deleted, so these two are read whole. The oldest come first, so that a new
  # one shifts no page.
  issues:
    source: {http: {params: {state: all, sort: created, direction: asc}}}
    table:
      delete_missing: true
      columns: {number: long, title: string, state: string, updated_at: timestamptz}
      children: {labels: {columns: {name: string}, extra: ignore}}
  comments:
    source:
      http:
        url: https://api.github.com/repos/octocat/Hello-World/issues/comments
        params: {sort: created, direction: asc}
    table:
      delete_missing: true
      columns: {issue_url: string, updated_at: timestamptz}

  # Pull requests and submitted reviews cannot be deleted, so a run reads only down to the last change that
  # it knows, and then the reviews of those.
  pulls:
    source:
      http: {params: {state: all, sort: updated, direction: desc}}
      incremental: {field: updated_at, order: newest_first}
    table:
      order_by: updated_at
      columns: {number: long, title: string, state: string, updated_at: timestamptz}
  reviews:
    source:
      http:
        url: https://api.github.com/repos/octocat/Hello-World/pulls/{{ pull.number }}/reviews
        for_each: {stream: pulls, as: pull}
    table:
      columns: {pull: {from: $pull.number, type: long}, state: string}
      where: state <> 'PENDING'
