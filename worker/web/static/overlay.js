// Draws the notices and the question over the page.

import { bar, button, isRepeat } from './controls.js'
import { h, mount } from './dom.js'
import { dismiss, notices, question } from './notices.js'
import { said, t } from './words.js'

function focusedElement(root = document) {
  const element = root.activeElement
  return element?.shadowRoot?.activeElement ? focusedElement(element.shadowRoot) : element
}

/** A job's notice takes the keyboard, so that Undo is one Tab away, and gives it back when closed. */
function noticeView(notice) {
  const mounted = (element) => {
    if (!notice.view) return
    notice.origin = focusedElement()
    element.focus()
  }
  const close = () => {
    dismiss(notice)
    notice.origin?.focus({ preventScroll: true })
  }
  const closer = button(t('Close'), close)
  const plain = () => bar(h('div', { class: `grow lines ${notice.isBad ? 'bad' : ''}` }, said(notice.message)), closer)
  const onkeydown = ({ key }) => key === 'Escape' && close()
  return h(
    'aside',
    { key: notice.key, role: 'status', tabindex: -1, mounted, onkeydown },
    notice.view?.(closer) ?? plain(),
  )
}

function questionView({ key, title, view, confirm, kind, answer }) {
  const onsubmit = (event) => {
    event.preventDefault()
    event.target.closest('dialog').close() // which gives the keyboard back
    answer(Boolean(confirm) || undefined)
  }
  const cancel = h(
    'button',
    { type: 'button', onclick: (event) => isRepeat(event) || event.target.closest('dialog').close() },
    t(confirm ? 'Cancel' : 'Close'),
  )
  const accept =
    confirm && h('button', { class: kind, onclick: (event) => isRepeat(event) && event.preventDefault() }, confirm)
  const form = h('form', { onsubmit }, h('h2', {}, title), view(answer), h('div', { class: 'bar end' }, cancel, accept))
  return h(
    'dialog',
    { key, 'aria-label': title, mounted: (dialog) => dialog.showModal(), onclose: () => answer() },
    form,
  )
}

/** Returns how to take it off the page. */
export function showOverlay(kind = '') {
  const element = document.body.appendChild(document.createElement('div'))
  const unmount = mount(element, () =>
    h(
      'div',
      { class: `steward ${kind}` },
      h('div', { class: 'notices' }, notices.map(noticeView)),
      question && questionView(question),
    ),
  )
  return () => {
    unmount()
    element.remove()
  }
}
