// The workspace pane: every conversation, a page at a time, and what can be done with it.

import { get, latestOnly } from './api.js'
import { ask, badge, button, cell, checkbox, debounced, field, h, redraw, setOptions, size, table, titleOf, when } from './dom.js'
import { perform } from './outcome.js'
import { byTitle, placePicker } from './places.js'
import { t } from './words.js'

const PAGE_ROWS = 100
const ACTIONS = { archive: 'Archive', restore: 'Restore', move: 'Move', delete: 'Delete' }
const STATES = { '': 'all', active: 'active', archived: 'archived', running: 'running', open: 'open', closed: 'closed' }
const KINDS = { '': 'all', conversation: 'conversation', blank: 'blank', subagent: 'subagent' }

export function workspacePane() {
  const view = { workspace: '', query: '', state: '', kind: '', sort: 'last_active', ascending: false, offset: 0 }
  const selected = new Map()
  const expanded = new Set()
  let page = { rows: [], counts: {}, total: 0 }
  let workspaces = []

  const workspace = h('select', { onchange: () => change({ workspace: workspace.value }) })
  const query = h('input', { type: 'search', placeholder: t('Title, id or path') })
  query.oninput = debounced(() => change({ query: query.value }))
  const body = h('div')

  const refresh = latestOnly(
    () => Promise.all([get('sessions', { ...view, limit: PAGE_ROWS }), get('workspaces')]),
    (loaded) => {
      ;[page, workspaces] = loaded
      if (view.offset && view.offset >= page.total) return change({})
      for (const row of page.rows) if (selected.has(row.id)) selected.set(row.id, row)
      const named = byTitle(workspaces).map(({ id, title, sessions }) => [id, `${title} (${sessions})`])
      setOptions(workspace, [['', t('All workspaces')], ...named, ['ungrouped', t('Ungrouped')]])
      draw()
    },
  )

  function change(changes) {
    Object.assign(view, { offset: 0 }, changes)
    refresh()
  }

  async function act(action, rows) {
    const request = { kind: action, ids: rows.map((row) => row.id) }
    if (action === 'move') {
      const target = placePicker()
      target.offer(workspaces)
      if (!(await ask(t('Move {0}', rows.length), target.fields, t('Move')))) return
      request.to = target.value()
    } else if (action === 'delete') {
      const warning = h('p', {}, t('They go to the trash, with their subagent children, and can be brought back.'))
      request.confirm = await ask(t('Delete {0}?', rows.length), warning, t('Delete'), 'danger')
      if (!request.confirm) return
    }
    for (const row of rows) selected.delete(row.id)
    await perform(request, new Map(rows.map((row) => [row.id, titleOf(row)])))
  }

  function actionButtons(key, rows) {
    return Object.entries(ACTIONS).map(([action, label]) => {
      const applies = rows.some((row) => !row.blocked[action])
      const reason = applies ? null : t(rows[0]?.blocked[action] ?? 'Nothing is selected')
      return button(`${key}:${action}`, t(label), () => act(action, rows), { reason })
    })
  }

  function select(rows, on) {
    for (const row of rows) on ? selected.set(row.id, row) : selected.delete(row.id)
    draw()
  }

  function chips(name, label, choices) {
    const chip = ([value, word]) => {
      const element = button(`${name}:${value}`, [t(word), h('small', {}, ` ${page.counts[word] ?? 0}`)], () => change({ [name]: value }))
      element.setAttribute('aria-pressed', view[name] === value)
      return element
    }
    return h('div', { className: 'chips', role: 'group', 'aria-label': t(label) }, Object.entries(choices).map(chip))
  }

  function sortable(label, sort, className) {
    const isCurrent = view.sort === sort
    const resort = () => change({ sort, ascending: isCurrent ? !view.ascending : sort === 'title' })
    const order = isCurrent ? (view.ascending ? 'ascending' : 'descending') : null
    return h('th', { className, 'aria-sort': order }, button(`sort:${sort}`, t(label), resort, { kind: 'plain' }))
  }

  function detail(row) {
    const facts = [['Id', row.id], ['Path', row.cwd], ['Created', when(row.created_at)], ['Problem', row.problem]]
    const reasons = Object.entries(ACTIONS).map(([action, label]) => [label, row.blocked[action] && t(row.blocked[action])])
    const terms = [...facts, ...reasons].filter(([, value]) => value).flatMap(([name, value]) => [h('dt', {}, t(name)), h('dd', {}, value)])
    return h('tr', { className: 'detail' }, cell(), h('td', { colSpan: 8 }, h('dl', {}, terms)))
  }

  function lines(row) {
    const title = button(`title:${row.id}`, titleOf(row), () => {
      if (!expanded.delete(row.id)) expanded.add(row.id)
      draw()
    }, { kind: 'plain' })
    title.setAttribute('aria-expanded', expanded.has(row.id))
    const line = h(
      'tr',
      { className: selected.has(row.id) ? 'selected' : null },
      cell(checkbox(`pick:${row.id}`, t('Select {0}', titleOf(row)), selected.has(row.id), (on) => select([row], on)), 'tight'),
      cell(title, 'wide'),
      cell(row.workspace ?? t('Ungrouped'), 'muted name'),
      cell([badge(row.problem ? 'damaged' : row.kind), row.carried && badge('carried')]),
      cell(badge(row.state)),
      cell(when(row.last_active), 'muted'),
      cell(row.messages, 'number'),
      cell(size(row.bytes), 'number'),
      cell(actionButtons(row.id, [row]), 'actions'),
    )
    return expanded.has(row.id) ? [line, detail(row)] : [line]
  }

  function pager() {
    const end = view.offset + page.rows.length
    const turn = (label, offset, possible) => h('button', { 'data-key': label, disabled: !possible, onclick: () => change({ offset }) }, t(label))
    return [
      h('span', { className: 'muted' }, t('{0}–{1} of {2}', Math.min(view.offset + 1, end), end, page.total)),
      turn('Previous', view.offset - PAGE_ROWS, view.offset > 0),
      turn('Next', end, end < page.total),
    ]
  }

  function draw() {
    const everyRow = page.rows.length > 0 && page.rows.every((row) => selected.has(row.id))
    const headings = [
      h('th', {}, checkbox('pick-page', t('Select this page'), everyRow, (on) => select(page.rows, on))),
      sortable('Title', 'title'),
      t('Workspace'),
      t('Kind'),
      t('State'),
      sortable('Active', 'last_active'),
      sortable('Messages', 'messages', 'number'),
      sortable('Size', 'bytes', 'number'),
      t('Actions'),
    ]
    const chosen = [...selected.values()]
    redraw(
      body,
      page.problem && h('p', { className: 'bad', role: 'alert' }, page.problem),
      h('div', { className: 'bar' }, chips('state', 'State', STATES), chips('kind', 'Kind', KINDS)),
      h(
        'div',
        { className: 'bar sticky', role: 'toolbar' },
        h('strong', {}, t('{0} selected', selected.size)),
        actionButtons('batch', chosen),
        selected.size > 0 && button('clear', t('Clear'), () => select(chosen, false)),
        h('span', { className: 'grow' }),
        pager(),
      ),
      h('div', { className: 'card' }, page.rows.length ? table(headings, page.rows.flatMap(lines)) : h('p', {}, t('Nothing matches.'))),
    )
  }

  const filters = h('div', { className: 'bar' }, field(t('Workspace'), workspace), field(t('Search'), query))
  return { element: h('div', {}, filters, body), refresh }
}
