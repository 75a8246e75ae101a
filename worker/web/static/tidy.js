// The tidy pane: pick messages, from one conversation or several, and carry them to another.

import { get, latestOnly, post } from './api.js'
import { badge, button, cell, checkbox, debounced, field, h, redraw, setOptions, titleOf } from './dom.js'
import { perform } from './outcome.js'
import { placePicker } from './places.js'
import { t } from './words.js'

const PAGE_MESSAGES = 100
const OFFERED_CONVERSATIONS = 300
const PREVIEW_CHARACTERS = 300

export function tidyPane() {
  const picks = new Map()
  const reading = new Set()
  let shown = { session: '', messages: [], hasEarlier: false }
  let estimate = { tokens: 0, budget: 0 }

  const query = h('input', { type: 'search', placeholder: t('Title, id or path'), oninput: debounced(() => loadSources()) })
  const source = h('select', { onchange: () => loadMessages() })
  const place = placePicker(() => loadTargets())
  const target = h('select')
  const summary = h('div', { className: 'bar sticky', role: 'toolbar' })
  const list = h('div', { className: 'card' })

  const conversations = async (filters) =>
    (await get('sessions', { ...filters, kind: 'conversation', limit: OFFERED_CONVERSATIONS })).rows

  const loadSources = latestOnly(
    () => conversations({ query: query.value }),
    (rows) => {
      setOptions(source, rows.map((row) => [row.id, `${titleOf(row)} — ${row.workspace ?? t('Ungrouped')}`]))
      loadMessages()
    },
  )

  const loadTargets = latestOnly(
    async () => (place.isWorkspace() ? conversations({ workspace: place.value(), state: 'active' }) : []),
    (rows) => {
      const existing = rows.filter((row) => !row.blocked.receive).map((row) => [row.id, titleOf(row)])
      setOptions(target, [['', t('New conversation')], ...existing])
      drawSummary()
    },
  )

  const loadMessages = latestOnly(
    async () => [source.value, source.value ? await get('messages', { session: source.value, limit: PAGE_MESSAGES }) : []],
    ([session, latest]) => {
      // Earlier pages stay, as long as they still join on to the latest.
      const joins = session === shown.session && shown.messages.some(({ seq }) => seq === latest[0]?.seq)
      const earlier = joins ? shown.messages.filter(({ seq }) => seq < latest[0].seq) : []
      const hasEarlier = earlier.length ? shown.hasEarlier : latest.length === PAGE_MESSAGES
      shown = { session, messages: [...earlier, ...latest], hasEarlier }
      drawMessages()
    },
  )

  const loadEstimate = latestOnly(
    () => post('estimate', [...picks.values()]),
    (found) => {
      estimate = found
      drawSummary()
    },
  )

  async function loadEarlier() {
    const { session, messages } = shown
    const earlier = await get('messages', { session, last: Math.max(messages[0].seq - 1, 0), limit: PAGE_MESSAGES })
    if (shown.session !== session) return
    const older = earlier.filter(({ seq }) => seq < shown.messages[0].seq)
    shown = { session, messages: [...older, ...shown.messages], hasEarlier: earlier.length === PAGE_MESSAGES }
    drawMessages()
  }

  function picked() {
    drawMessages()
    drawSummary()
    loadEstimate()
  }

  function clear() {
    picks.clear()
    picked()
  }

  async function relocate() {
    const destination = target.value ? { into: target.value } : { to: place.value() }
    const titles = new Map([[target.value, target.selectedOptions[0].text]])
    if (await perform({ kind: 'relocate', picks: [...picks.values()], ...destination }, titles, { undoable: false })) clear()
  }

  function drawSummary() {
    const isOver = estimate.tokens > estimate.budget
    const reason = (!picks.size && 'Nothing is selected') || (isOver && 'Over the budget') || (!place.value() && 'Choose a target')
    const words = t('about {0} of {1} tokens', estimate.tokens, estimate.budget)
    redraw(
      summary,
      h('strong', {}, t('{0} selected', picks.size)),
      h('progress', { max: estimate.budget || 1, value: estimate.tokens, className: isOver ? 'over' : null, 'aria-label': words }),
      h('span', { className: `grow ${isOver ? 'bad' : 'muted'}` }, words),
      button('clear', t('Clear'), clear, { reason: !picks.size && t('Nothing is selected') }),
      button('relocate', t('Relocate'), relocate, { reason: reason && t(reason), kind: 'primary' }),
    )
  }

  function lines({ seq, role, text }) {
    const key = `${seq}:${shown.session}`
    const tick = checkbox(`pick:${key}`, t('Select {0}', seq), picks.has(key), (on) => {
      on ? picks.set(key, { session: shown.session, seq }) : picks.delete(key)
      picked()
    })
    const opener = button(`read:${key}`, text.slice(0, PREVIEW_CHARACTERS) || '…', () => {
      if (!reading.delete(key)) reading.add(key)
      drawMessages()
    }, { kind: 'plain' })
    opener.setAttribute('aria-expanded', reading.has(key))
    const cells = [cell(tick, 'tight'), cell(seq, 'number muted tight'), cell(badge(role), 'tight'), cell(opener, 'wide')]
    const line = h('tr', { className: picks.has(key) ? 'selected' : null }, cells)
    return reading.has(key) ? [line, h('tr', { className: 'detail' }, h('td', { colSpan: 3 }), cell(h('pre', {}, text), 'wide'))] : [line]
  }

  function drawMessages() {
    redraw(
      list,
      shown.hasEarlier && h('p', {}, button('earlier', t('Earlier messages'), loadEarlier)),
      shown.messages.length ? h('table', {}, h('tbody', {}, shown.messages.flatMap(lines))) : h('p', {}, t('No messages.')),
    )
  }

  async function refresh() {
    place.offer(await get('workspaces'))
    await Promise.all([loadSources(), loadTargets(), loadEstimate()])
  }

  const from = h('div', { className: 'bar' }, field(t('Find a conversation'), query), field(t('Conversation'), source))
  const to = h('div', { className: 'bar' }, place.fields, field(t('Target conversation'), target))
  return { element: h('div', {}, h('div', { className: 'bar apart' }, from, to), summary, list), refresh }
}
