// Puts the panel and its controls into dsh's own page.

import { dsh } from '../actions.js'
import { banner } from '../controls.js'
import { h } from '../dom.js'
import { showOverlay } from '../overlay.js'
import { panel } from '../panel.js'
import { tidyPane } from '../panes/tidy.js'
import { t } from '../words.js'
import { addCards } from './cards.js'
import { addToChat } from './chat.js'
import { addToMenu } from './menu.js'
import { followSwitches, onScreen, showSession, summaryOf } from './navigation.js'
import { keepUsable } from './revival.js'
import { slotsOf } from './slots.js'

const ID = 'dsh-steward'

function addPanel(_, { add, addView, element, primitives }) {
  const view = panel()
  addView('main', { key: ID }, () => () => h('div', { class: 'steward page' }, view()))
  add('sidebar.panellist', { id: ID, order: 30, label: () => t('Steward') }, ({ size }) =>
    element(primitives.IconArchiveCheckOutlineRegular, { size }),
  )
}

function addTidyTab(_, { addView }) {
  let last = {} // dsh mounts a tab anew at each switch, and the chosen target should outlast a look at the chat
  addView('conversation.view', { id: ID, order: 40, label: () => t('Tidy') }, ({ sessionId }) => {
    if (last.sessionId !== sessionId) last = { sessionId, view: tidyPane(sessionId) }
    const { view } = last
    return () => h('div', { class: 'steward inset' }, banner(), view())
  })
}

export function start(ctx, require) {
  const slots = slotsOf(ctx, require)
  dsh.show = (id, seq) => showSession(ctx, id, seq)
  dsh.conversationOnScreen = () => (summaryOf(ctx, onScreen(ctx))?.blank === false ? onScreen(ctx) : undefined)
  ctx.effect(() => showOverlay('in-dsh'))
  // Each by itself, so that one which a newer dsh breaks leaves the others working.
  for (const add of [followSwitches, keepUsable, addPanel, addTidyTab, addToChat, addToMenu, addCards]) {
    try {
      add(ctx, slots)
    } catch (error) {
      console.warn(`dsh-steward: ${add.name}:`, error)
    }
  }
}
