// The jobs, and the audit feed.

import { badge, button, card, cell, loaded, note, section, showing, table } from '../controls.js'
import { h } from '../dom.js'
import { controlsOf, undo } from '../jobs.js'
import { Live } from '../live.js'
import { causeName, eventName, jobName, reasonName, subjectOf } from '../names.js'
import { said, t, when } from '../words.js'

const PAGE_ROWS = 20

function jobLine(job) {
  const total = Math.max(job.total ?? 0, job.finished)
  const rest = total - job.subjects.length
  const about = [job.subjects.map(subjectOf).join(t(', ')), rest > 0 && ` ${t('and {0} more', rest)}`]
  const progress =
    !job.finished_at && total > 1 && h('progress', { max: total, value: job.finished, 'aria-label': t('Progress') })
  const action = job.finished_at ? job.undoable && button(t('Undo'), () => undo(job.id)) : controlsOf(job)
  const remark = h('div', { class: 'muted' }, said(job.waiting_for ?? job.error))
  return h(
    'tr',
    { key: job.id },
    cell(when(job.created_at), 'muted spare'),
    cell(jobName(job.kind)),
    cell([about, remark], 'wide'),
    cell([badge(job.state), progress]),
    cell(action, 'actions'),
  )
}

function recordLine(record) {
  const about = record.session_id && subjectOf({ id: record.session_id, title: record.title })
  const remark = h('div', { class: 'muted' }, reasonName(record.reason))
  return h(
    'tr',
    { key: record.seq },
    cell(when(record.time), 'muted spare'),
    cell(eventName(record)),
    cell([about, remark], 'wide'),
    cell(causeName(record.cause), 'muted'),
  )
}

function feed(path, headings, line, newestFirst) {
  const [live, part] = [new Live(), showing(PAGE_ROWS)]
  const view = (rows) =>
    rows.length
      ? [table(headings(), newestFirst(rows).map(line)), part.more(rows.length)]
      : card(note(t('Nothing yet.')))
  return () => loaded(live.read(path, { limit: part.limit }), view)
}

export function activityPane() {
  const time = () => [t('Time'), 'spare']
  const jobs = feed(
    'jobs',
    () => [time(), t('Job'), t('Conversation'), t('State'), t('Actions')],
    jobLine,
    (rows) => rows,
  )
  const audit = feed(
    'audit',
    () => [time(), t('Event'), t('Conversation'), t('Asked for by')],
    recordLine,
    (rows) => rows.toReversed(),
  )
  return () => [section(t('Jobs'), jobs()), section(t('Audit'), audit())]
}
