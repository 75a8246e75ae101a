// The activity pane: jobs, the audit feed, the next sweep and disk use.

import { get, latestOnly, post } from './api.js'
import { badge, button, cell, h, redraw, size, table, when } from './dom.js'
import { perform } from './outcome.js'
import { t } from './words.js'

const LISTED = 50
const CHARTED_WORKSPACES = 12
const UNDOABLE = ['archive', 'restore', 'sweep', 'move', 'move_project', 'delete']

const nothing = () => h('p', { className: 'muted' }, t('Nothing yet.'))
const shortId = (id) => h('code', { title: id }, id?.replace(/^session-(.{8}).{28}$/, '$1'))

function jobsTable(jobs) {
  const action = ({ id, kind, finished_at, succeeded }) => {
    if (!finished_at) return button(`cancel:${id}`, t('Cancel'), () => post(`jobs/${id}/cancel`, {}))
    const undo = () => perform({ kind: 'undo', job: id }, undefined, { undoable: false })
    return succeeded > 0 && UNDOABLE.includes(kind) && button(`undo:${id}`, t('Undo'), undo)
  }
  const line = (job) => {
    const total = Math.max(job.total ?? 0, job.finished)
    const bar = h('progress', { max: total || 1, value: job.finished, 'aria-label': t('Progress') })
    const note = cell(t(job.waiting_for ?? job.error ?? ''), 'wide wrap')
    return h('tr', {}, cell(when(job.created_at), 'muted'), cell(job.kind), cell(badge(job.state)), cell([bar, ` ${job.finished}/${total}`]), note, cell(action(job), 'actions'))
  }
  return jobs.length ? table([t('Time'), t('Job'), t('State'), t('Progress'), t('Note'), t('Actions')], jobs.map(line)) : nothing()
}

function auditTable(records) {
  const line = (record) =>
    h('tr', {}, cell(when(record.time), 'muted'), cell(record.event), cell(shortId(record.session_id)), cell(t(record.reason ?? record.cause), 'wide'))
  const latest = records.slice(-LISTED).reverse()
  return latest.length ? table([t('Time'), t('Event'), t('Session'), t('Reason')], latest.map(line)) : nothing()
}

function sweepPreview({ results, error }) {
  if (error) return h('p', { className: 'bad' }, error)
  if (!results.length) return h('p', { className: 'muted' }, t('A sweep now would archive nothing.'))
  const line = ({ id, title, reason }) => h('tr', {}, cell(shortId(id)), cell(title ?? t('Untitled'), 'wide'), cell(t(reason), 'muted'))
  return [h('p', {}, t('A sweep now would archive {0}:', results.length)), h('table', {}, h('tbody', {}, results.slice(0, LISTED).map(line)))]
}

function diskChart(workspaces) {
  const rest = workspaces.slice(CHARTED_WORKSPACES)
  const others = { title: t('{0} more', rest.length), bytes: rest.reduce((sum, { bytes }) => sum + bytes, 0) }
  const bars = [...workspaces.slice(0, CHARTED_WORKSPACES), ...(rest.length ? [others] : [])]
  const largest = Math.max(1, ...bars.map(({ bytes }) => bytes))
  const line = ({ title, path, bytes }) => {
    const name = title ?? t('Ungrouped')
    const bar = h('progress', { className: 'chart', max: largest, value: bytes, 'aria-label': name })
    return h('tr', { title: path }, cell(name, 'name'), cell(bar, 'wide'), cell(size(bytes), 'number'))
  }
  return bars.length ? h('table', {}, h('tbody', {}, bars.map(line))) : nothing()
}

export function activityPane() {
  const parts = [
    ['Jobs', () => get('jobs'), jobsTable],
    ['Disk use', () => get('workspaces'), diskChart],
    ['Audit', () => get('audit'), auditTable],
    ['Next sweep', () => get('sweep'), sweepPreview],
  ].map(([title, load, render]) => {
    const content = h('div', { className: 'card scroll', tabIndex: 0 })
    const section = h('section', { 'aria-label': t(title) }, h('h2', {}, t(title)), content)
    return { section, refresh: latestOnly(load, (value) => redraw(content, render(value))) }
  })
  return {
    element: h('div', { className: 'grid' }, parts.map((part) => part.section)),
    refresh: () => Promise.all(parts.map((part) => part.refresh())),
  }
}
