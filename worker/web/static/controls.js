// The small pieces that the panes are made of.

import { outage } from './api.js'
import { h, redraw } from './dom.js'
import { watchedOutage } from './live.js'
import { attempt } from './notices.js'
import { said, t } from './words.js'

const TYPING_MS = 150
const NAMED = 12

/** The second half of a double click lands on whatever the first put under the pointer. */
export const isRepeat = (event) => event.detail > 1

/** With a `reason` it is disabled, and stays focusable so that the keyboard can reach the reason. */
export function button(label, act, { reason, repeats = false, ...more } = {}) {
  const onclick = (event) => reason || (isRepeat(event) && !repeats) || attempt(act)
  const onkeydown = (event) => event.repeat && event.key === 'Enter' && !repeats && event.preventDefault()
  return h(
    'button',
    { type: 'button', ...more, title: reason || more.title, 'aria-disabled': Boolean(reason), onclick, onkeydown },
    label,
  )
}

export const checkbox = (label, checked, change) =>
  h('input', {
    type: 'checkbox',
    'aria-label': label,
    checked,
    onchange: ({ target }) => attempt(() => change(target.checked)),
  })

export const toggle = (label, isOn, change) => h('label', { class: 'switch' }, checkbox(null, isOn, change), label)

export const field = (label, control, more) => h('label', { class: 'field', ...more }, h('span', {}, label), control)

export function select(value, options, change, more) {
  const onchange = ({ target }) => change(target.value)
  return h(
    'select',
    { value, onchange, ...more },
    options.map(([key, label]) => h('option', { key, value: key }, label)),
  )
}

export const input = (value, change, more) =>
  h('input', { type: 'text', value, oninput: ({ target }) => change(target.value), ...more })

/** Text that is being typed. `query` follows it once the typing pauses. */
export function typing() {
  let [typed, timer] = ['', undefined]
  const box = {
    query: '',
    view(more, onChange) {
      const settle = () => {
        box.query = typed.trim()
        onChange?.()
        redraw()
      }
      const change = (text) => {
        typed = text
        clearTimeout(timer)
        timer = setTimeout(settle, TYPING_MS)
      }
      return input(typed, change, { type: 'search', ...more })
    },
  }
  return box
}

export const badge = (word, label = t(word)) => h('span', { class: `badge ${word}` }, label)
export const note = (...content) => h('p', { class: 'muted' }, content)
export const problem = (message) => message && h('p', { class: 'bad', role: 'alert' }, said(message))
export const banner = () => watchedOutage() && h('p', { class: 'banner', role: 'alert' }, said(outage))
export const bar = (...content) => h('div', { class: 'bar' }, content)
export const spacer = () => h('span', { class: 'grow' })
export const card = (...content) => h('div', { class: 'card' }, content)
export const cell = (content, kind) => h('td', { class: kind }, content)
export const section = (title, ...content) => h('section', { 'aria-label': title }, h('h2', {}, title), content)

/** A heading is a label, a label with a class, or a whole cell. */
export function table(headings, rows) {
  const head = (heading) => (heading.tag ? heading : h('th', { class: [heading].flat()[1] }, [heading].flat()[0]))
  return card(h('table', {}, headings && h('thead', {}, h('tr', {}, headings.map(head))), h('tbody', {}, rows)))
}

/** A `Live` answer as `view` shows it, or why there is none. */
export function loaded({ value, error }, view) {
  if (error) return error.message !== outage && problem(error.message)
  return value === undefined ? note(t('Loading…')) : view(value)
}

/** Shows a long list a part at a time, and says how much is left. */
export function showing(step) {
  const part = {
    limit: step,
    /** With no `total`, a full part suggests that there is more. */
    more(shown, total) {
      const isAll = total === undefined ? shown < part.limit : shown >= total
      const count =
        total === undefined ? t('The first {0} are shown.', shown) : t('{0} of {1} are shown.', shown, total)
      return (
        !isAll &&
        bar(
          h('span', { class: 'muted' }, count),
          button(t('Show more'), () => (part.limit += step), { repeats: true }),
        )
      )
    },
  }
  return part
}

/** Names what a question is about. */
export function named(titles, total = titles.length) {
  const rest = total - Math.min(titles.length, NAMED)
  return h(
    'ul',
    { class: 'named' },
    titles.slice(0, NAMED).map((title) => h('li', {}, title)),
    rest > 0 && h('li', { class: 'muted' }, t('and {0} more', rest)),
  )
}
