// What a conversation gains: a collect button on replies, a badge, and a view of what was carried into it.

import { get, outage } from '../api.js'
import { Basket } from '../basket.js'
import { badge, button } from '../controls.js'
import { h } from '../dom.js'
import { Live } from '../live.js'
import { said, t } from '../words.js'

const ID = 'dsh-steward'

async function collect(basket, pick, isOn) {
  const { blocked } = await get('session', { id: pick.session })
  if (blocked.collect) throw new Error(blocked.collect)
  await basket.set(pick, isOn)
}

function addCollectButton({ addView }) {
  let basket // one for all of a conversation's replies
  const create = ({ sessionId }) => {
    if (basket?.name !== sessionId) basket = new Basket(sessionId, { isPolled: false })
    const own = basket
    return ({ seq }) => {
      const pick = { session: sessionId, seq }
      const isPicked = own.read() && own.has(pick)
      const label = t('Collect for Tidy')
      const more = { class: 'collect', 'aria-label': label, 'aria-pressed': isPicked, title: said(outage) ?? label }
      return (
        seq !== undefined &&
        h(
          'span',
          { class: 'steward' },
          button(isPicked ? '✓' : '+', () => collect(own, pick, !isPicked), more),
        )
      )
    }
  }
  const useProperties = ({ sessionId, messageId, useChat }) => {
    const replies = (chat) =>
      [...chat.timeline.turns.values()].map((turn) => turn.data.get('turn-tail')?.closing?.finalNode)
    return { sessionId, seq: useChat((chat) => replies(chat).find((reply) => reply?.messageId === messageId)?.seq) }
  }
  addView('conversation.chat.assistant-actions', { id: ID, order: 20 }, create, useProperties)
}

function addCarriedBadge({ addView }) {
  addView('conversation.session.header.actions', { id: ID, order: 20 }, ({ sessionId }) => {
    const row = new Live({ isPolled: false })
    const title = () => t("This conversation is kept in its project's repository.")
    return () =>
      row.read('session', { id: sessionId }).value?.carried &&
      h('span', { class: 'steward', title: title() }, badge('carried'))
  })
}

/** dsh's chat hides every message that a plugin wrote, so ours get a row of their own. */
function addRelocatedBlock(ctx, { addView }) {
  const isOurs = ({ type, data }) =>
    type === 'user/message' && (data.source?.kind === `plugin:${ID}` || data.source?.plugin === ID)
  ctx.uiConversation.events.register({
    kind: ID,
    target: 'chat',
    match: (event) => (isOurs(event) ? { id: String(event.data.id), role: 'start' } : null),
    start: (_, { event }) => ({ seq: event.seq, text: event.data.content.map((part) => part.text).join('\n') }),
    update: ({ state }) => state,
    buildViewNode: ({ key, id, state, start }) =>
      state
        ? {
            key,
            id,
            kind: ID,
            target: 'chat',
            anchorSeq: state.seq,
            location: start.location,
            visibility: 'visible',
            groupTree: 'exchange',
            data: state,
          }
        : null,
  })
  const view = ({ node }) =>
    h(
      'details',
      { class: 'steward', open: true },
      h('summary', {}, h('strong', {}, t('Carried here from other conversations'))),
      h('pre', {}, node.data.text),
    )
  addView('conversation.chat.node', { key: ID }, () => view)
}

export function addToChat(ctx, slots) {
  addCollectButton(slots)
  addCarriedBadge(slots)
  addRelocatedBlock(ctx, slots)
}
