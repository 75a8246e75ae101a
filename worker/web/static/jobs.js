// Runs a job and follows it to its end, in a notice with a result for each row and an offer to undo.

import { get, pause, post, Unreachable } from './api.js'
import { badge, bar, button, note, problem } from './controls.js'
import { h, redraw } from './dom.js'
import { changed } from './live.js'
import { jobName, reasonName, subjectOf } from './names.js'
import { notify } from './notices.js'
import { said, t } from './words.js'

const FIRST_PAUSE_MS = 100
const LONGEST_PAUSE_MS = 1000
const LISTED_RESULTS = 200

const underWay = new Set()

export const newId = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(6)), (byte) => byte.toString(16).padStart(2, '0')).join('')

/** The buttons of a job that has not ended. */
export function controlsOf({ id, waiting_for }) {
  const order = (label, verb) => button(t(label), () => post(`jobs/${id}/${verb}`, {}).then(changed))
  return [
    waiting_for?.includes('terminal') && order('Close the terminal and go on', 'close-terminals'),
    order('Cancel', 'cancel'),
  ]
}

/** The latest of `jobs` first. */
export async function undo(...jobs) {
  for (const job of jobs.toReversed()) if (!(await perform({ kind: 'undo', job })).size) return
}

/**
 * Resolves, once the job has ended, with the ids that succeeded. The same request is not sent while it is under way.
 * `route` takes `request` in place of the jobs' own, `offer` gives more buttons for the results, and `after` is the
 * outcome of an earlier step, which Undo reverses too. `rows` name what will be gone when the job ends.
 */
export async function perform(request, { kind = request.kind, route = 'jobs', offer, after, rows = [] } = {}) {
  const key = JSON.stringify([route, request])
  if (underWay.has(key)) return new Set()
  underWay.add(key)
  const progress = { kind, offer, rows, job: newId(), earlier: after?.jobs ?? [], report: null }
  const notice = notify({ view: (closer) => view(progress, closer) })
  try {
    await post(route, request, { wait: 0, job: progress.job })
    await follow(progress)
  } catch (error) {
    progress.error = error.message
  }
  underWay.delete(key)
  notice.isOver = true
  changed()
  const succeeded = (progress.report?.results ?? []).filter((result) => result.ok).map((result) => result.id)
  return Object.assign(new Set(succeeded), { jobs: [...progress.earlier, progress.job] })
}

/** A job outlives the worker, so an outage does not end the wait. */
async function follow(progress) {
  for (let ms = FIRST_PAUSE_MS; !progress.report?.finished_at; ms = Math.min(ms * 1.5, LONGEST_PAUSE_MS)) {
    const before = progress.report?.state
    await pause(ms)
    try {
      Object.assign(progress, { report: await get(`jobs/${progress.job}`, { brief: true }), error: null })
    } catch (error) {
      if (!(error instanceof Unreachable)) throw error
      progress.error = error.message
    }
    if (progress.report?.state === 'waiting' && before !== 'waiting') changed()
    redraw()
  }
}

const outcomeOf = ({ ok, changed }) => (!ok ? 'not done' : changed ? 'done' : 'unchanged')

function summary(report, error) {
  if (!report) return t(error ? 'not done' : 'working…')
  if (report.state === 'waiting') return t('waiting')
  if (!report.finished_at) return report.total > 1 ? t('{0} of {1}…', report.finished, report.total) : t('working…')
  if (['cancelled', 'expired'].includes(report.state) && !report.succeeded) return t(report.state)
  const counts = Object.entries({ done: '{0} done', unchanged: '{0} unchanged', 'not done': '{0} not done' })
    .map(([outcome, words]) => [words, report.results.filter((result) => outcomeOf(result) === outcome).length])
    .filter(([, count]) => count)
  return counts.map(([words, count]) => t(words, count)).join(t(', ')) || t('nothing to do')
}

function resultLine(result) {
  const outcome = outcomeOf(result)
  const reason = result.error ?? result.reason
  return h(
    'li',
    {},
    badge(outcome.replace(' ', '-'), t(outcome)),
    ' ',
    subjectOf(result),
    reason && h('span', { class: result.ok ? 'muted' : 'bad' }, ` ${reasonName(reason)}`),
  )
}

function view({ kind, job, earlier, report, error, offer, rows }, closer) {
  const titles = new Map(rows.map(({ id, title }) => [id, title]))
  const results = (report?.results ?? [])
    .map((result) => ({ title: titles.get(result.id), ...result }))
    .sort((one, other) => one.ok - other.ok)
  const hasEnded = Boolean(report?.finished_at)
  return [
    bar(
      h('strong', { class: 'grow' }, t('{0}: {1}', jobName(kind), summary(report, error))),
      hasEnded &&
        report.undoable &&
        kind !== 'undo' &&
        button(t('Undo'), () => undo(...earlier, job), { class: 'primary' }),
      hasEnded && report.succeeded > 0 && offer?.(results.filter((result) => result.ok)),
      report && !hasEnded && controlsOf(report),
      closer,
    ),
    problem(error),
    !hasEnded && report?.waiting_for && note(said(report.waiting_for)),
    h('ul', {}, results.slice(0, LISTED_RESULTS).map(resultLine)),
    results.length > LISTED_RESULTS && note(t('and {0} more', results.length - LISTED_RESULTS)),
  ]
}
