// Opens a session in dsh's page, at a message if one is named.

import { pause } from '../api.js'
import { attempt } from '../notices.js'

const RECONNECT_MS = 2000
const TRIES = 50
const TRY_PAUSE_MS = 100
const HIGHLIGHT_MS = 2500
const CHAT_TAB_WHEN_HIDDEN = '[data-conversation-tabs] [role=tab][aria-selected=false]:first-child'

/** Private, so absent in some dsh. */
export const onScreen = (ctx) => ctx.uiWorkspace.mainReference?.sessionId

export const summaryOf = (ctx, id) => ctx.sessions.list.getSnapshot().byId[id]

async function eventually(find) {
  for (let tries = 0; tries < TRIES; tries += 1) {
    const found = find()
    if (found) return found
    await pause(TRY_PAUSE_MS)
  }
}

export async function showSession(ctx, id, seq) {
  // The request can come before the page has heard of the session, or that it was restored.
  const isArchived = () => ctx.get('workspaces')?.list.getSnapshot().archivedSessionIds.includes(id)
  await eventually(() => summaryOf(ctx, id) && !isArchived())
  ctx.uiWorkspace.openSession(id)
  if (seq == null) return
  await ctx.sessions.using(id, { source: 'mainView' }, async ({ binding }) => {
    await binding.session.loadThrough(seq)
    const row = await eventually(() => {
      document.querySelector(CHAT_TAB_WHEN_HIDDEN)?.click()
      return rowOf(ctx.uiConversation.binding(binding).target('chat').getSnapshot(), seq)
    })
    if (row) reveal(row)
  })
}

/** The row that shows that message, or the last one before it: a tool's result is part of its call's row. */
function rowOf(chat, seq) {
  const nodes = [...(chat?.nodes.values() ?? [])]
    .filter((node) => node.anchorSeq <= seq)
    .sort((one, other) => other.anchorSeq - one.anchorSeq)
  for (const { key } of nodes) {
    const row = document.querySelector(`[data-chat-node-key="${CSS.escape(key)}"]`)
    if (row?.offsetHeight) return row
  }
}

function reveal(row) {
  row.scrollIntoView({ block: 'center' })
  row.animate({ backgroundColor: ['#4d6bfe40', 'transparent'] }, HIGHLIGHT_MS)
}

/** Takes the switches that commands, tools and `dsh-steward open` ask for. Only a visible page does. */
export function followSwitches(ctx) {
  let listening

  async function listen(signal) {
    while (!signal.aborted) {
      const target = await fetch('api/dsh-steward/switch', { signal })
        .then((response) => response.json())
        .catch(() => pause(RECONNECT_MS))
      if (target?.id) attempt(() => showSession(ctx, target.id, target.seq))
    }
  }

  function restart() {
    listening?.abort()
    listening = new AbortController()
    if (!document.hidden) listen(listening.signal)
  }

  ctx.effect(() => {
    document.addEventListener('visibilitychange', restart)
    restart()
    return () => {
      document.removeEventListener('visibilitychange', restart)
      listening.abort()
    }
  })
}
