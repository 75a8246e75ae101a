// Every conversation, a page at a time, and what can be done with it.

import { archive, chosenRows, exportBundle, move, openInDsh, remove, restore } from '../actions.js'
import { get } from '../api.js'
import {
  badge,
  bar,
  button,
  card,
  cell,
  checkbox,
  field,
  loaded,
  note,
  problem,
  select,
  spacer,
  table,
  typing,
} from '../controls.js'
import { h } from '../dom.js'
import { perform } from '../jobs.js'
import { Live } from '../live.js'
import { byTitle } from '../places.js'
import { said, size, t, titleOf, when } from '../words.js'

const PAGE_ROWS = 100
const ACTIONS = {
  archive: ['Archive', archive],
  restore: ['Restore', restore],
  move: ['Move', move],
  delete: ['Delete', remove],
  export: ['Export', exportBundle],
}
const STATES = ['', 'active', 'archived', 'running', 'open', 'closed']
const KINDS = ['', 'conversation', 'blank', 'subagent']
const NARROWINGS = {
  '': ['Everything', {}],
  month: ['Idle for 30 days', { idle: '30d' }],
  quarter: ['Idle for 90 days', { idle: '90d' }],
  large: ['Larger than 1 MB', { larger: '1MB' }],
  huge: ['Larger than 10 MB', { larger: '10MB' }],
  pinned: ['Pinned', { pinned: true }],
  unpinned: ['Not pinned', { pinned: false }],
  damaged: ['Damaged', { damaged: true }],
}

export function conversationsPane({ openInTidy }) {
  const [sessions, workspaces, search] = [new Live(), new Live({ isPolled: false }), typing()]
  const view = { workspace: '', state: '', kind: '', narrowing: '', sort: 'last_active', ascending: false, offset: 0 }
  const [selected, expanded] = [new Set(), new Set()]
  let isAllSelected = false

  const filters = () => ({
    workspace: view.workspace,
    query: search.query,
    state: view.state,
    kind: view.kind,
    ...NARROWINGS[view.narrowing][1],
  })

  function change(changes) {
    Object.assign(view, { offset: 0 }, changes)
    isAllSelected = false
  }

  function choose(rows, isOn) {
    for (const { id } of rows) isOn ? selected.add(id) : selected.delete(id)
    isAllSelected = false
  }

  async function everyMatch(action) {
    const { ids, titles, left_out } = await get('selection', { action, ...filters() })
    if (!ids.length) throw new Error(Object.keys(left_out)[0] ?? t('Nothing matches.'))
    return { ids, titles: titles.map((title) => titleOf({ title })), isByFilters: true }
  }

  async function act(name, rows, isByFilters) {
    const succeeded = await ACTIONS[name][1](isByFilters ? await everyMatch(name) : chosenRows(rows))
    if (succeeded?.size)
      choose(
        [...succeeded].map((id) => ({ id })),
        false,
      )
  }

  function actionButton(name, rows, isByFilters = false) {
    const applies = isByFilters || rows.some((row) => !row.blocked[name])
    const reason = applies ? null : rows.length ? said(rows[0].blocked[name]) : t('Nothing is selected')
    return button(t(ACTIONS[name][0]), () => act(name, rows, isByFilters), { reason })
  }

  function chips(name, label, choices, counts) {
    const chip = (value) =>
      button([t(value || 'all'), h('small', {}, ` ${counts[value || 'all'] ?? 0}`)], () => change({ [name]: value }), {
        'aria-pressed': view[name] === value,
      })
    return h('div', { class: 'chips', role: 'group', 'aria-label': t(label) }, choices.map(chip))
  }

  function sortable(label, sort, kind) {
    const isCurrent = view.sort === sort
    const resort = () => change({ sort, ascending: isCurrent ? !view.ascending : sort === 'title' })
    const order = isCurrent ? (view.ascending ? 'ascending' : 'descending') : null
    return h('th', { class: kind, 'aria-sort': order }, button(t(label), resort, { class: 'plain', repeats: true }))
  }

  function details(row) {
    const facts = [
      ['Id', row.id],
      ['Folder', row.cwd],
      ['Created', when(row.created_at)],
      ['Size', size(row.bytes)],
      ['Problem', said(row.problem)],
    ]
    const obstacles = ['move', 'delete'].map((name) => [ACTIONS[name][0], said(row.blocked[name])])
    const terms = [...facts, ...obstacles]
      .filter(([, value]) => value)
      .map(([name, value]) => [h('dt', {}, t(name)), h('dd', {}, value)])
    const mirror = () => perform({ kind: row.carried ? 'exclude_from_project' : 'include_in_project', ids: [row.id] })
    return [
      h('dl', {}, terms),
      bar(
        button(t('Open in dsh'), () => openInDsh(row.id), {
          reason: row.kind === 'subagent' && t('A subagent opens from its parent'),
        }),
        button(t('Open in Tidy'), () => openInTidy(row.id)),
        actionButton('export', [row]),
        row.project &&
          row.kind === 'conversation' &&
          button(t(row.carried ? 'Take out of the repository' : 'Put in the repository'), mirror),
      ),
    ]
  }

  function line(row) {
    const isExpanded = expanded.has(row.id)
    const toggle = () => expanded.delete(row.id) || expanded.add(row.id)
    const marks = [
      row.problem && 'damaged',
      row.kind !== 'conversation' && row.kind,
      row.state !== 'closed' && row.state,
      row.pinned && 'pinned',
      row.carried && 'carried',
    ]
    return h(
      'tr',
      { key: row.id, class: selected.has(row.id) ? 'selected' : null },
      cell(
        checkbox(t('Select {0}', titleOf(row)), selected.has(row.id), (isOn) => choose([row], isOn)),
        'tight',
      ),
      cell(
        [
          button(titleOf(row), toggle, { class: 'plain', repeats: true, 'aria-expanded': isExpanded }),
          ' ',
          marks.map((mark) => mark && badge(mark)),
          isExpanded && details(row),
        ],
        'wide',
      ),
      cell(row.workspace ?? t('Ungrouped'), 'muted name'),
      cell(when(row.last_active), 'muted spare'),
      cell(row.messages, 'number extra'),
      cell(size(row.bytes), 'number extra'),
      cell(
        [row.state === 'archived' ? 'restore' : 'archive', 'move', 'delete'].map((name) => actionButton(name, [row])),
        'actions',
      ),
    )
  }

  function toolbar({ rows, total }) {
    const chosen = rows.filter((row) => selected.has(row.id))
    const end = view.offset + rows.length
    const turn = (label, offset, isPossible) =>
      button(t(label), () => change({ offset }), { repeats: true, disabled: !isPossible })
    return h(
      'div',
      { class: 'bar sticky', role: 'toolbar' },
      h('strong', {}, t('{0} selected', isAllSelected ? total : chosen.length)),
      Object.keys(ACTIONS).map((name) => actionButton(name, chosen, isAllSelected)),
      !isAllSelected &&
        chosen.length === rows.length &&
        total > rows.length &&
        button(t('Select all {0}', total), () => (isAllSelected = true), { class: 'link' }),
      spacer(),
      h('span', { class: 'muted' }, t('{0}–{1} of {2}', Math.min(view.offset + 1, end), end, total)),
      total > PAGE_ROWS && [turn('Previous', view.offset - PAGE_ROWS, view.offset > 0), turn('Next', end, end < total)],
    )
  }

  function listing(page) {
    // What is out of sight is not selected, so it cannot be acted on unseen.
    const shown = new Set(page.rows.map((row) => row.id))
    for (const id of selected) if (!shown.has(id)) selected.delete(id)
    if (view.offset && view.offset >= page.total) change({})
    const headings = [
      h(
        'th',
        {},
        checkbox(t('Select this page'), shown.size > 0 && selected.size === shown.size, (isOn) =>
          choose(page.rows, isOn),
        ),
      ),
      sortable('Title', 'title'),
      t('Workspace'),
      sortable('Last active', 'last_active', 'spare'),
      sortable('Messages', 'messages', 'number extra'),
      sortable('Size', 'bytes', 'number extra'),
      t('Actions'),
    ]
    return [
      problem(page.problem),
      bar(chips('state', 'State', STATES, page.counts), chips('kind', 'Kind', KINDS, page.counts)),
      toolbar(page),
      page.rows.length ? table(headings, page.rows.map(line)) : card(note(t('Nothing matches.'))),
    ]
  }

  return () => {
    const places = byTitle(workspaces.read('workspaces').value).map(({ id, title }) => [id, title])
    const narrowings = Object.entries(NARROWINGS).map(([key, [label]]) => [key, t(label)])
    const { sort, ascending, offset } = view
    return [
      bar(
        field(
          t('Find a conversation'),
          search.view({ placeholder: t('Title, id or path') }, () => change({})),
        ),
        field(
          t('Workspace'),
          select(view.workspace, [['', t('All workspaces')], ...places, ['ungrouped', t('Ungrouped')]], (workspace) =>
            change({ workspace }),
          ),
        ),
        field(
          t('Show'),
          select(view.narrowing, narrowings, (narrowing) => change({ narrowing })),
        ),
      ),
      loaded(sessions.read('sessions', { ...filters(), sort, ascending, offset, limit: PAGE_ROWS }), listing),
    ]
  }
}
