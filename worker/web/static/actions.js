// What can be done with conversations, from the panel and from dsh's own menu alike.
// Each takes `{ids, titles}`, and resolves with the ids that succeeded, or undefined if the user backed out.

import { download, get, post } from './api.js'
import { named, note } from './controls.js'
import { perform } from './jobs.js'
import { ask, tell } from './notices.js'
import { placePicker } from './places.js'
import { conversations, t, titleOf } from './words.js'

export const chosenRows = (rows) => ({ ids: rows.map((row) => row.id), titles: rows.map(titleOf) })

const confirmed = (title, { ids, titles }, more, confirm, kind) =>
  ask({
    title: t(title, conversations(ids.length)),
    view: () => [named(titles, ids.length), more?.()],
    confirm: t(confirm),
    kind,
  })

/** What is not all on screen is named first. */
const plain = (kind, title, confirm) => async (chosen) =>
  !chosen.isByFilters || (await confirmed(title, chosen, null, confirm))
    ? perform({ kind, ids: chosen.ids })
    : undefined

export const archive = plain('archive', 'Archive {0}?', 'Archive')
export const restore = plain('restore', 'Restore {0}?', 'Restore')

export async function move(chosen) {
  const place = placePicker('Target workspace')
  if (await confirmed('Move {0}', chosen, place.view, 'Move'))
    return perform({ kind: 'move', ids: chosen.ids, to: place.value() })
}

/** Only what is archived can be deleted, so with `archivesFirst` it takes both steps. */
export async function remove(chosen, { archivesFirst = false } = {}) {
  const warning = () => note(t('What is deleted goes to the trash with its subagents, and can be brought back.'))
  if (!(await confirmed('Delete {0}?', chosen, warning, 'Delete', 'danger'))) return
  const after = archivesFirst ? await perform({ kind: 'archive', ids: chosen.ids }) : undefined
  return after?.size === 0
    ? after
    : perform({ kind: 'delete', ids: after ? [...after] : chosen.ids, confirm: true }, { after })
}

/** With no ids, the whole home. */
export async function exportBundle({ ids } = {}) {
  const outcome = await perform({ ids, all: !ids }, { kind: 'export', route: 'exports' })
  if (outcome.size) await download(`exports/${outcome.jobs[0]}`, `dsh-${new Date().toLocaleDateString('sv')}.zip`)
  return outcome
}

/** Inside dsh, the page replaces these with its own. */
export const dsh = {
  async show(id, seq) {
    const { shown } = await post('open', { id, seq })
    tell(shown ? 'It is open in dsh.' : 'It will open when you go to the page of dsh.')
  },
  conversationOnScreen: () => undefined,
}

export async function openInDsh(id, seq) {
  const row = await get('session', { id })
  if (row.state === 'archived') {
    const reason = () => note(t('dsh does not open an archived conversation.'))
    if (!(await confirmed('Restore {0}?', chosenRows([row]), reason, 'Restore and open'))) return
    if (!(await restore(chosenRows([row]))).size) return
  }
  await dsh.show(id, seq)
}
