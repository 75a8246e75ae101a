// Picks messages, from one conversation or several, and carries them to another.

import { dsh } from '../actions.js'
import { Basket } from '../basket.js'
import { button, card, field, note, select } from '../controls.js'
import { h } from '../dom.js'
import { Live } from '../live.js'
import { subjectOf } from '../names.js'
import { chooseConversation } from '../places.js'
import { t, titleOf } from '../words.js'
import { messageList } from './messages.js'
import { pickList } from './picks.js'

const PANEL_BASKET = 'panel'

/** With `own`, it is that conversation's tab in dsh, and fills that conversation's basket. */
export function tidyPane(own) {
  const [baskets, picks] = [new Live(), pickList()]
  let basket, source

  function open(id, seq) {
    source = { id, row: new Live(), messages: messageList(id, seq) }
  }

  async function choose() {
    const row = await chooseConversation(t('Choose a conversation'))
    if (row) open(row.id)
  }

  function basketChooser() {
    const filled = baskets.read('baskets').value ?? []
    const names = new Map(filled.map(({ name, title }) => [name, subjectOf({ id: name, title })]))
    if (!names.has(basket.name)) names.set(basket.name, t('An empty one'))
    names.set(PANEL_BASKET, t("The panel's own"))
    const change = (name) => (basket = new Basket(name))
    return names.size > 1 && field(t('Whose basket'), select(basket.name, [...names], change))
  }

  function view() {
    const start = own ?? dsh.conversationOnScreen()
    basket ??= new Basket(start ?? PANEL_BASKET)
    if (!source && start) open(start)
    const row = source?.row.read('session', { id: source.id }).value
    const label = row ? `${titleOf(row)} — ${row.workspace ?? t('Ungrouped')}` : t('Choose a conversation')
    const side = h('div', { class: 'side card' }, picks(basket, !own && basketChooser()))
    return h(
      'div',
      { class: 'tidy' },
      side,
      h(
        'div',
        { key: source?.id },
        button(label, choose, { class: 'chooser' }),
        source ? source.messages(basket) : card(note(t('Choose a conversation to read its messages.'))),
      ),
    )
  }

  return Object.assign(view, { open })
}
