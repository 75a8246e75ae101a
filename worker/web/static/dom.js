// Builds elements. Strings only ever become text nodes, so a title can never be markup.

import { language, t } from './words.js'

export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag)
  for (const [name, value] of Object.entries(properties)) {
    if (value == null) continue
    if (name.includes('-') || name === 'role') element.setAttribute(name, value)
    else element[name] = value
  }
  element.append(...children.flat().filter((child) => child != null && child !== false))
  return element
}

/** Replaces a container's content. The keyboard stays on the element with the same data-key. */
export function redraw(container, ...children) {
  const key = container.contains(document.activeElement) && document.activeElement.dataset.key
  container.replaceChildren(...children.flat().filter(Boolean))
  if (key) container.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true })
}

export const badge = (word) => h('span', { className: `badge ${word}` }, t(word))

/** With a `reason` it is disabled, and stays focusable so that the keyboard can reach the reason. */
export function button(key, label, act, { reason, kind } = {}) {
  const properties = { type: 'button', className: kind, 'data-key': key, title: reason || null }
  return h('button', { ...properties, 'aria-disabled': Boolean(reason), onclick: () => reason || act() }, label)
}

export function checkbox(key, label, checked, change) {
  const onchange = (event) => change(event.target.checked)
  return h('input', { type: 'checkbox', 'data-key': key, 'aria-label': label, checked, onchange })
}

export const field = (label, control) => h('label', { className: 'field' }, h('span', {}, label), control)

/** Leaves an unchanged list alone, since redrawing would close it under the user's pointer. */
export function setOptions(select, options) {
  if (select.dataset.options === JSON.stringify(options)) return
  const chosen = select.value
  select.dataset.options = JSON.stringify(options)
  select.replaceChildren(...options.map(([value, label]) => h('option', { value }, label)))
  if (options.some(([value]) => value === chosen)) select.value = chosen
}

export function table(headings, rows) {
  const head = headings.map((heading) => (heading instanceof HTMLTableCellElement ? heading : h('th', {}, heading)))
  return h('table', {}, h('thead', {}, h('tr', {}, head)), h('tbody', {}, rows))
}

export const cell = (content, className) => h('td', { className }, content)

/** Resolves with whether the user confirmed. */
export function ask(title, body, confirmLabel, kind = 'primary') {
  const actions = h(
    'div',
    { className: 'bar end' },
    h('button', { type: 'button', onclick: () => dialog.close() }, t('Cancel')),
    h('button', { value: 'yes', className: kind }, confirmLabel),
  )
  const form = h('form', { method: 'dialog' }, h('h2', {}, title), body, actions)
  const dialog = document.body.appendChild(h('dialog', { 'aria-label': title }, form))
  dialog.showModal()
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove()
      resolve(dialog.returnValue === 'yes')
    }
  })
}

export function debounced(act, ms = 150) {
  let timer
  return () => {
    clearTimeout(timer)
    timer = setTimeout(act, ms)
  }
}

const TIME = new Intl.DateTimeFormat(language, { dateStyle: 'medium', timeStyle: 'short' })
export const when = (time) => (time == null ? '' : TIME.format(new Date(time)))

export function size(bytes) {
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), 4)
  return `${(bytes / 1000 ** power).toFixed(power > 1 ? 1 : 0)} ${['B', 'KB', 'MB', 'GB', 'TB'][power]}`
}

export const titleOf = (row) => row.title || t('Untitled')
