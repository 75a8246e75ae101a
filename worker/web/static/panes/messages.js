// One conversation's messages, a page at a time, to read and to pick.

import { badge, bar, button, card, cell, checkbox, input, loaded, note, spacer, table } from '../controls.js'
import { h } from '../dom.js'
import { Live } from '../live.js'
import { t } from '../words.js'

const PAGE_MESSAGES = 100

/** Starts at the message `seq`, which it opens, or else at the end. */
export function messageList(session, seq) {
  const transcript = new Live()
  const opened = new Map()
  let [range, sought, typed] = [{}, undefined, '']

  const open = (at) => opened.set(at, new Live({ isPolled: false }))

  function jump(to) {
    range = { around: to, limit: PAGE_MESSAGES }
    sought = { seq: to }
  }

  function line(basket, message, isSought) {
    const pick = { session, seq: message.seq }
    const whole = opened.get(message.seq)?.read('messages', { session, last: message.seq, limit: 1 })
    const toggle = () => opened.delete(message.seq) || open(message.seq)
    const reveal = (mark) => mark.closest('tr').scrollIntoView({ block: 'center' })
    return h(
      'tr',
      { key: message.seq, class: basket.has(pick) ? 'selected' : null, 'aria-current': isSought || null },
      cell(
        checkbox(t('Select {0}', message.seq), basket.has(pick), (isOn) => basket.set(pick, isOn)),
        'tight',
      ),
      cell([message.seq, isSought && h('span', { key: sought.seq, mounted: reveal })], 'number muted tight'),
      cell(badge(message.role), 'tight'),
      cell(
        [
          button(message.text || '…', toggle, { class: 'plain line', repeats: true, 'aria-expanded': Boolean(whole) }),
          whole && loaded(whole, ([{ text }]) => h('pre', {}, text)),
        ],
        'wide clipped',
      ),
    )
  }

  function navigation({ messages, has_earlier, has_later }) {
    const go = (label, isPossible, next) => {
      const turn = () => ([range, sought] = [{ ...next, limit: PAGE_MESSAGES }, undefined])
      return button(t(label), turn, { repeats: true, disabled: !isPossible })
    }
    const onsubmit = (event) => {
      event.preventDefault()
      jump(Number(typed))
    }
    const number = input(typed, (text) => (typed = text), {
      type: 'number',
      min: 0,
      required: true,
      'aria-label': t('Message number'),
      placeholder: '#',
    })
    return bar(
      go('First', has_earlier, { first: 0 }),
      go('Earlier', has_earlier, { last: messages[0]?.seq - 1 }),
      go('Later', has_later, { first: messages.at(-1)?.seq + 1 }),
      go('Latest', has_later, {}),
      spacer(),
      h('form', { class: 'bar', onsubmit }, number, h('button', {}, t('Go to'))),
    )
  }

  function page(basket, found) {
    const { messages } = found
    if (!messages.length) return card(note(t('No messages.')))
    const isAtEnd = !['first', 'last', 'around'].some((name) => name in range)
    // From here on new messages are added below, and none slides off the top.
    if (isAtEnd && transcript.isCurrent) range = { first: messages[0].seq, limit: 2 * PAGE_MESSAGES }
    const target =
      sought && transcript.isCurrent && (messages.find((message) => message.seq >= sought.seq) ?? messages.at(-1))
    return [
      navigation(found),
      table(
        null,
        messages.map((message) => line(basket, message, message === target)),
      ),
    ]
  }

  if (seq != null) {
    jump(seq)
    open(seq)
  }
  return (basket) =>
    loaded(transcript.read('transcript', { session, limit: PAGE_MESSAGES, ...range }), (found) => page(basket, found))
}
