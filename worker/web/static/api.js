// Calls the HTTP API with the token from the page's address.

const token = new URLSearchParams(location.search).get('token')
const WAIT_SECONDS = 2
const POLL_MS = 300

async function call(path, parameters, body) {
  const given = Object.entries(parameters ?? {}).filter(([, value]) => value !== '' && value != null)
  const response = await fetch(`/api/${path}?${new URLSearchParams(given)}`, {
    method: body === undefined ? 'GET' : 'POST',
    headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
    body: JSON.stringify(body),
  })
  const value = await response.json()
  // A job's report is worth showing even when all of it was refused.
  if (!response.ok && !value.results) throw new Error(value.error)
  return value
}

export const get = (path, parameters) => call(path, parameters)
export const post = (path, body, parameters) => call(path, parameters, body)

/** Resolves with the job's report once it has ended or is waiting. */
export async function runJob(request) {
  const { job } = await post('jobs', request, { wait: WAIT_SECONDS })
  for (;;) {
    const report = await get(`jobs/${job}`)
    if (report.finished_at || report.state === 'waiting') return report
    await new Promise((resolve) => setTimeout(resolve, POLL_MS))
  }
}

/** Wraps a loader so that a slow answer never replaces a later one. */
export function latestOnly(load, show) {
  let newest = 0
  return async () => {
    const mine = ++newest
    const value = await load()
    if (mine === newest) show(value)
  }
}
