// Runs a job and shows its result for each row, with an offer to undo it.

import { runJob } from './api.js'
import { badge, button, h, redraw } from './dom.js'
import { t } from './words.js'

const LISTED_RESULTS = 200

export const outcome = h('aside', { className: 'outcome', role: 'status' })

export function showProblem(error) {
  redraw(outcome, h('div', { className: 'bar' }, h('strong', { className: 'bad' }, t(error.message)), closer()))
}

const closer = () => button('close', t('Close'), () => redraw(outcome))

/** `titles` names the rows. Resolves with whether anything succeeded. */
export async function perform(request, titles = new Map(), { undoable = true } = {}) {
  redraw(outcome, h('strong', {}, t('Working…')))
  const report = await runJob(request)
  const done = report.results.filter((result) => result.ok)
  const others = report.results.filter((result) => !result.ok)
  const undo = () => perform({ kind: 'undo', job: report.job }, titles, { undoable: false })
  const line = ({ id, ok, error }) =>
    h('li', {}, badge(ok ? 'done' : 'refused'), ' ', titles.get(id) ?? id, error && h('span', { className: 'bad' }, ` ${t(error)}`))
  redraw(
    outcome,
    h(
      'div',
      { className: 'bar' },
      h('strong', { className: 'grow' }, t('{0} done, {1} not done', done.length, others.length)),
      undoable && done.length > 0 && report.finished_at && button('undo', t('Undo'), undo, { kind: 'primary' }),
      closer(),
    ),
    report.waiting_for && h('p', {}, t('Waiting: {0}', report.waiting_for)),
    h('ul', {}, [...others, ...done].slice(0, LISTED_RESULTS).map(line)),
  )
  dispatchEvent(new Event('changed'))
  return done.length > 0
}
