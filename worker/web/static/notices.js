// What lies over the page: the notices, and the question being asked. overlay.js draws them.

import { redraw } from './dom.js'

/** Each has a `view`, and stays until it is closed or, once `isOver`, until the next one comes. */
export let notices = []
export let question = null

export function notify(notice) {
  notices = [...notices.filter((other) => !other.isOver), Object.assign(notice, { key: Math.random() })]
  redraw()
  return notice
}

export function dismiss(notice) {
  notices = notices.filter((other) => other !== notice)
  redraw()
}

export const tell = (message, { isBad = false } = {}) => notify({ message, isBad, isOver: true })

/** Runs what the user asked for, and says so if it fails. */
export async function attempt(act) {
  try {
    await act()
  } catch (error) {
    tell(error.message, { isBad: true })
  }
  redraw()
}

/** `view` is given the function that answers. Resolves with the answer: true from the `confirm` button, else undefined. */
export function ask({ title, view, confirm, kind = 'primary' }) {
  question?.answer()
  return new Promise((resolve) => {
    const answer = (value) => {
      if (question?.answer === answer) question = null
      resolve(value)
      redraw()
    }
    question = { key: Math.random(), title, view, confirm, kind, answer }
    redraw()
  })
}
