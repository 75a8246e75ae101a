// A basket of picked messages, which the worker keeps. A tick shows at once, before the worker has answered.

import { post } from './api.js'
import { Live } from './live.js'

const keyOf = ({ session, seq }) => `${seq}:${session}`

export class Basket {
  #live
  #unconfirmed = new Map()
  #lastChange = Promise.resolve()
  #held = { keys: new Set() }

  constructor(name, options) {
    this.name = name
    this.#live = new Live(options)
  }

  /** For a view: `{picks, tokens, budget, job}`, as a `Live` answer. */
  read() {
    return this.#live.read('basket', { name: this.name })
  }

  has(pick) {
    const { value } = this.#live
    if (this.#held.value !== value) this.#held = { value, keys: new Set(value?.picks.map(keyOf)) }
    return this.#unconfirmed.get(keyOf(pick))?.isPicked ?? this.#held.keys.has(keyOf(pick))
  }

  get isSettled() {
    return this.#unconfirmed.size === 0
  }

  async set({ session, seq }, isPicked) {
    const [key, mine] = [keyOf({ session, seq }), { isPicked }]
    this.#unconfirmed.set(key, mine)
    try {
      await this.#change({ [isPicked ? 'take' : 'untake']: [{ session, seq }] })
    } finally {
      if (this.#unconfirmed.get(key) === mine) this.#unconfirmed.delete(key)
    }
  }

  shift({ session, seq }, by) {
    return this.#change({ shift: { session, seq, by } })
  }

  drop() {
    return this.#change({ drop: true })
  }

  /** One after another, so that a tick and its undoing cannot swap. */
  #change(change) {
    const made = this.#lastChange
      .then(() => post('basket', { name: this.name, ...change }))
      .then((value) => this.#live.set(value))
    this.#lastChange = made.catch(() => {})
    return made
  }
}
