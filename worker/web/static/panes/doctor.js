// The doctor's findings, by kind, and their repair.

import { get } from '../api.js'
import { badge, bar, button, card, cell, named, note, showing, table } from '../controls.js'
import { h } from '../dom.js'
import { perform } from '../jobs.js'
import { ask } from '../notices.js'
import { said, t, titleOf } from '../words.js'

const ROWS_OF_A_KIND = 10
const FIX = '`doctor --fix` ' // which is the Repair button here

const subjectOf = (finding) => ('title' in finding ? titleOf(finding) : finding.file)

export function doctorPane() {
  let [kinds, isChecking] = [undefined, false]

  async function check() {
    isChecking = true
    try {
      const byKind = Map.groupBy(await get('doctor'), (finding) => finding.kind)
      kinds = [...byKind.values()].map((findings) => ({ findings, part: showing(ROWS_OF_A_KIND) }))
    } finally {
      isChecking = false
    }
  }

  /** With no `ids`, the whole home. */
  async function repair(findings, ids) {
    const view = () => [named([...new Set(findings.map(subjectOf))]), note(t('The originals are kept.'))]
    if (!(await ask({ title: t('Repair these?'), view, confirm: t('Repair') }))) return
    await perform({ kind: 'repair', ids })
    await check()
  }

  function line(finding) {
    const action =
      finding.fixable && finding.session_id && button(t('Repair'), () => repair([finding], [finding.session_id]))
    return h(
      'tr',
      { title: finding.file },
      cell([subjectOf(finding), h('div', { class: 'muted' }, said(finding.cause))], 'wide'),
      cell(action, 'actions'),
    )
  }

  function group({ findings, part }) {
    const [{ kind, severity, cost, remedy }] = findings
    const shown = findings.slice(0, part.limit)
    const advice = remedy.startsWith(FIX) ? t('Repair {0}', said(remedy.slice(FIX.length))) : said(remedy)
    return h(
      'section',
      { key: kind },
      h('h2', {}, badge(severity), cost !== 'none' && said(cost)),
      note(advice),
      table(null, shown.map(line)),
      part.more(shown.length, findings.length),
    )
  }

  return () => {
    const fixable = kinds?.flatMap(({ findings }) => findings).filter((finding) => finding.fixable)
    return [
      bar(
        button(t(isChecking ? 'Checking…' : 'Check now'), check, {
          reason: isChecking && t('working…'),
          class: kinds ? null : 'primary',
        }),
        fixable?.length > 0 && button(t('Repair all'), () => repair(fixable), { class: 'primary' }),
        h(
          'span',
          { class: 'muted' },
          t('Finds every conversation that dsh cannot open or continue. Checking changes nothing.'),
        ),
      ),
      kinds && (kinds.length ? kinds.map(group) : card(note(t('Nothing is wrong.')))),
    ]
  }
}
