// What was deleted, to bring back or to erase.

import { get } from '../api.js'
import { bar, button, card, cell, field, loaded, named, note, showing, spacer, table, typing } from '../controls.js'
import { h } from '../dom.js'
import { perform } from '../jobs.js'
import { Live } from '../live.js'
import { ask } from '../notices.js'
import { conversations, size, t, titleOf, when } from '../words.js'

const PAGE_ROWS = 100
const MOST_AT_ONCE = 10_000

async function erase(rows) {
  const view = () => [named(rows.map(titleOf)), h('p', { class: 'bad' }, t('This cannot be undone.'))]
  if (
    await ask({
      title: t('Erase {0} for good?', conversations(rows.length)),
      view,
      confirm: t('Erase'),
      kind: 'danger',
    })
  ) {
    await perform({ kind: 'empty_trash', ids: rows.map((row) => row.id), confirm: true }, { rows })
  }
}

export function trashPane() {
  const [trash, search, part] = [new Live(), typing(), showing(PAGE_ROWS)]

  const line = (row) =>
    h(
      'tr',
      { key: row.name },
      cell([titleOf(row), h('small', {}, ` ${row.cwd ?? ''}`)], 'wide'),
      cell(when(row.deleted_at), 'muted spare'),
      cell(size(row.bytes), 'number'),
      cell(
        [
          button(t('Restore'), () => perform({ kind: 'restore_trash', ids: [row.id] })),
          button(t('Erase'), () => erase([row])),
        ],
        'actions',
      ),
    )

  function listing({ rows, total, bytes }) {
    if (!total) return card(note(t(search.query ? 'Nothing matches.' : 'The trash is empty.')))
    const eraseAll = async () => erase((await get('trash', { query: search.query, limit: MOST_AT_ONCE })).rows)
    return [
      bar(
        h('strong', {}, `${conversations(total)} · ${size(bytes)}`),
        spacer(),
        button(t('Erase all of these'), eraseAll),
      ),
      table([t('Title'), [t('Deleted'), 'spare'], [t('Size'), 'number'], t('Actions')], rows.map(line)),
      part.more(rows.length, total),
    ]
  }

  return () => [
    bar(field(t('Find a conversation'), search.view({ placeholder: t('Title, id or path') }))),
    loaded(trash.read('trash', { query: search.query, limit: part.limit }), listing),
  ]
}
