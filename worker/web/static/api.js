// Calls the HTTP API: with the token from the page's address, or through dsh and its own sign-in.

const IN_DSH = import.meta.url.includes('/api/dsh-steward/')
const TOKEN = IN_DSH ? null : new URLSearchParams(location.search).get('token')
const NOT_RUNNING = 'dsh-steward is not running. Start it with `dsh-steward run`.'
const SIGNED_OUT = IN_DSH
  ? 'dsh no longer knows this page. Reload it.'
  : 'This address is out of date. Open the panel again with `dsh-steward panel`.'

export class Unreachable extends Error {}

/** Why the worker could not be reached at the last try. */
export let outage = null

function addressOf(method, path, parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value !== '' && value != null)
  const address = `/api/${path}?${new URLSearchParams(given)}`
  return IN_DSH ? `api/dsh-steward/${method.toLowerCase()}?${new URLSearchParams({ address })}` : address
}

async function send(path, parameters, body) {
  const method = body === undefined ? 'GET' : 'POST'
  const response = await fetch(addressOf(method, path, parameters), {
    method,
    headers: TOKEN ? { authorization: `Bearer ${TOKEN}` } : {},
    body: body instanceof Blob ? body : JSON.stringify(body),
  }).catch(() => null)
  outage = !response || response.status === 503 ? NOT_RUNNING : response.status === 401 ? SIGNED_OUT : null
  if (outage) throw new Unreachable(outage)
  return response
}

async function valueOf(response) {
  const value = await response.json().catch(() => ({ error: response.statusText, isBroken: true }))
  // A job's report is worth showing even when all of it was refused.
  if (value.isBroken || (!response.ok && !value.results)) throw new Error(value.error)
  return value
}

export const get = async (path, parameters) => valueOf(await send(path, parameters))
export const post = async (path, body, parameters) => valueOf(await send(path, parameters, body))

/** Resolves with `{value}` or `{error}`, and with the milliseconds of the worker's time that it took. */
export async function getWithCost(path, parameters) {
  let costMs = 0
  try {
    const response = await send(path, parameters)
    costMs = Number(response.headers.get('server-timing')?.split('dur=')[1]) || 0
    return { value: await valueOf(response), costMs }
  } catch (error) {
    return { error, costMs }
  }
}

/** Hands the answer to the browser as a file called `name`. */
export async function download(path, name) {
  const response = await send(path)
  if (!response.ok) await valueOf(response)
  const href = URL.createObjectURL(await response.blob())
  Object.assign(document.createElement('a'), { href, download: name }).click()
  URL.revokeObjectURL(href)
}

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms))
