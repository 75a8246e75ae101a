// Answers of the API that stay current for as long as a view reads them.

import { get, getWithCost, outage, pause, Unreachable } from './api.js'
import { frame, redraw } from './dom.js'

const POLL_MS = 1000
// An answer that took the worker 50 ms is not asked for again for 2 s, unless the user acts. So an open panel
// takes a small share of the worker's time, however large the home and however busy dsh.
const REST_FACTOR = 40
const LONGEST_REST_MS = 20_000

const watched = new Set()
let revision
let changes = 0
let outageReadIn

/** Has everything on screen read again, at once. */
export function changed() {
  changes += 1
  redraw()
}

export class Live {
  value
  error
  isCurrent = false // whether they answer the present question
  #request
  #loads = 0
  #asked = {}
  #readIn
  #restsUntil = 0
  #isPolled

  /** One that is not polled is read again only when it comes into view or the user changes something. */
  constructor({ isPolled = true } = {}) {
    this.#isPolled = isPolled
  }

  /** For a view. Until the answer to a new question comes, `value` is the last one's. */
  read(path, parameters) {
    const key = JSON.stringify([path, parameters])
    const wasInView = this.#readIn >= frame - 1
    this.#readIn = frame
    this.#request = { path, parameters, key }
    if (!wasInView || key !== this.#asked.key || changes !== this.#asked.changes) this.load()
    if (this.#isPolled) watched.add(this)
    return this
  }

  async load() {
    const { path, parameters, key } = this.#request
    const mine = ++this.#loads
    this.isCurrent &&= key === this.#asked.key
    this.#asked = { key, changes, revision }
    this.#restsUntil = Infinity
    const { value, error, costMs } = await getWithCost(path, parameters)
    if (mine !== this.#loads) return
    this.#restsUntil = performance.now() + Math.min(costMs * REST_FACTOR, LONGEST_REST_MS)
    if (error instanceof Unreachable) this.#asked.revision = null
    if (!(error instanceof Unreachable && this.isCurrent)) Object.assign(this, { value, error, isCurrent: true })
    redraw()
  }

  /** Takes an answer that came with a change, in place of any that is on its way. */
  set(value) {
    this.#loads += 1
    this.#restsUntil = 0
    Object.assign(this, { value, error: undefined, isCurrent: true })
    redraw()
  }

  get isInView() {
    return this.#readIn === frame
  }

  catchUp() {
    if (this.#asked.revision !== revision && performance.now() >= this.#restsUntil) this.load()
  }
}

/** For a view. The worker is polled only while one that shows this is on screen. */
export function watchedOutage() {
  outageReadIn = frame
  return outage
}

async function poll() {
  for (let before = null; ; await pause(POLL_MS)) {
    for (const live of watched) if (!live.isInView) watched.delete(live)
    if (document.hidden || outageReadIn !== frame) continue
    const answer = await get('revision').catch(() => null)
    if (outage !== before) changed()
    before = outage
    if (!answer) continue
    revision = answer.revision
    for (const live of watched) live.catchUp()
  }
}

addEventListener('focus', changed)
poll()
