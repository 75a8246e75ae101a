// Holds the latest request to show a session until a page has taken it, and never gives it out again.

const POLL_MS = 25_000

const waiting = new Set()
let pending = null

/** Returns whether a visible page took it. */
export function show(_, { id, seq }) {
  const isTaken = waiting.size > 0
  pending = isTaken ? null : { id, seq }
  for (const deliver of waiting) deliver({ id, seq })
  return isTaken
}

/** A page that waits on a bridge which was replaced would miss what the new one is asked to show. */
export function hangUp() {
  for (const deliver of waiting) deliver({})
}

/** Resolves with `{id, seq}`, or with `{}` when it is time to ask again. */
export function nextSwitch(request) {
  return new Promise((resolve) => {
    const deliver = (target) => {
      clearTimeout(timer)
      waiting.delete(deliver)
      // This keeps the request alive, too. Once it is collected, its signal never aborts.
      request.signal.removeEventListener('abort', giveUp)
      resolve(target)
    }
    const giveUp = () => deliver({})
    const timer = setTimeout(giveUp, POLL_MS).unref()
    request.signal.addEventListener('abort', giveUp)
    waiting.add(deliver)
    if (pending) show(null, pending)
  })
}
