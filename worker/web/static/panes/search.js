// Finds words in every conversation, and opens a hit at its message.

import { openInDsh } from '../actions.js'
import { badge, bar, button, card, cell, field, loaded, note, select, showing, table, typing } from '../controls.js'
import { h } from '../dom.js'
import { Live } from '../live.js'
import { byTitle } from '../places.js'
import { t, titleOf, when } from '../words.js'

const PAGE_HITS = 50
const ROLES = ['user', 'assistant', 'tool', 'context']

/** `marks` counts code points. */
function highlighted({ snippet, marks }) {
  const [characters, edges] = [Array.from(snippet), [0, ...marks.flat()]]
  const parts = edges.map((edge, index) => characters.slice(edge, edges[index + 1]).join(''))
  return parts.map((part, index) => (index % 2 ? h('mark', {}, part) : part))
}

export function searchPane({ openInTidy }) {
  const [hits, workspaces] = [new Live({ isPolled: false }), new Live({ isPolled: false })]
  const [search, part] = [typing(), showing(PAGE_HITS)]
  const filters = { workspace: '', role: '' }

  function line(hit) {
    const seq = hit.role === 'title' ? undefined : hit.seq
    const actions = [
      button(t('Open in Tidy'), () => openInTidy(hit.id, seq)),
      button(t('Open in dsh'), () => openInDsh(hit.id, seq)),
    ]
    return h(
      'tr',
      { key: `${hit.role}:${hit.seq}` },
      cell(badge(hit.role), 'tight'),
      cell(highlighted(hit), 'wide'),
      cell(when(hit.time), 'muted extra'),
      cell(actions, 'actions'),
    )
  }

  function results(found) {
    if (!found.length) return card(note(t('Nothing matches.')))
    const group = ([id, own]) =>
      h('section', { key: id, 'aria-label': titleOf(own[0]) }, h('h2', {}, titleOf(own[0])), table(null, own.map(line)))
    return [[...Map.groupBy(found, (hit) => hit.id)].map(group), part.more(found.length)]
  }

  return () => {
    const places = byTitle(workspaces.read('workspaces').value).map(({ id, title }) => [id, title])
    const box = search.view({ placeholder: t('A few words, in any order') }, () => (part.limit = PAGE_HITS))
    return [
      bar(
        field(t('Words'), box, { class: 'field grow' }),
        field(
          t('Workspace'),
          select(filters.workspace, [['', t('All workspaces')], ...places], (value) => (filters.workspace = value)),
        ),
        field(
          t('Said by'),
          select(
            filters.role,
            [['', t('Anyone')], ...ROLES.map((role) => [role, t(role)])],
            (value) => (filters.role = value),
          ),
        ),
      ),
      search.query
        ? loaded(hits.read('search', { text: search.query, ...filters, limit: part.limit }), results)
        : note(t('Every conversation is searched, archived ones too.')),
    ]
  }
}
