// The doctor's findings, and their repair.

import { get } from '../api.js'
import { badge, bar, button, card, cell, named, note, showing, table } from '../controls.js'
import { h } from '../dom.js'
import { perform } from '../jobs.js'
import { ask } from '../notices.js'
import { said, t, titleOf } from '../words.js'

const PAGE_ROWS = 50
const SEVERITIES = ['fatal', 'damage', 'notice']

const subjectOf = (finding) => ('title' in finding ? titleOf(finding) : finding.file)
const isRepairable = (finding) => finding.remedy.includes('--fix')

export function doctorPane() {
  const part = showing(PAGE_ROWS)
  let [findings, isChecking] = [undefined, false]

  async function check() {
    isChecking = true
    try {
      findings = (await get('doctor')).sort((one, other) => SEVERITIES.indexOf(one.severity) - SEVERITIES.indexOf(other.severity))
    } finally {
      isChecking = false
    }
  }

  async function repair(chosen, ids) {
    const view = () => [named([...new Set(chosen.map(subjectOf))]), note(t('The originals are kept, and Undo brings them back.'))]
    if (!(await ask({ title: t('Repair these?'), view, confirm: t('Repair') }))) return
    await perform({ kind: 'repair', ids })
    await check()
  }

  function line(finding) {
    const terms = [['Cause', finding.cause], ['Cost', finding.cost], ['Remedy', finding.remedy]].map(([name, words]) => [h('dt', {}, t(name)), h('dd', {}, said(words))])
    const action = isRepairable(finding) && finding.session_id && button(t('Repair'), () => repair([finding], [finding.session_id]))
    return h('tr', {}, cell(badge(finding.severity), 'tight'), cell([h('strong', { title: finding.file }, subjectOf(finding)), h('dl', {}, terms)], 'wide'), cell(action, 'actions'))
  }

  return () => {
    const [shown, repairable] = [findings?.slice(0, part.limit), findings?.filter(isRepairable)]
    return [
      bar(
        button(t(isChecking ? 'Checking…' : 'Check now'), check, { reason: isChecking && t('working…'), class: findings ? null : 'primary' }),
        repairable?.length > 0 && button(t('Repair all'), () => repair(repairable), { class: 'primary' }),
        h('span', { class: 'muted' }, t('Finds every conversation that dsh cannot open or continue. Checking changes nothing.')),
      ),
      findings && (findings.length ? [table(null, shown.map(line)), part.more(shown.length, findings.length)] : card(note(t('Nothing is wrong.')))),
    ]
  }
}
