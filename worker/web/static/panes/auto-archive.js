// Turns auto-archive on, sets its limits, and shows what it would take.

import { post } from '../api.js'
import { bar, button, cell, field, input, loaded, note, problem, section, showing, table, toggle } from '../controls.js'
import { h } from '../dom.js'
import { perform } from '../jobs.js'
import { changed, Live } from '../live.js'
import { reasonName } from '../names.js'
import { ask, attempt, tell } from '../notices.js'
import { byTitle, placePicker } from '../places.js'
import { conversations, t, titleOf } from '../words.js'

const PREVIEW_ROWS = 50
const LIMITS = {
  max_sessions: ['Conversations to keep in each workspace', 1],
  max_age_days: ['Days after which one counts as old', 'any'],
  idle_days: ['Days of idleness after which one is archived', 'any'],
}
const GENERAL_LIMITS = { ...LIMITS, spare_days: ['Days for which one that you restored or moved is spared', 'any'] }

async function save(values) {
  await post('settings', values)
  changed()
}

const numbers = (typed) =>
  Object.fromEntries(Object.entries(typed).map(([name, text]) => [name, text === '' ? null : Number(text)]))

/** `typed` collects what the user changes in `values`. */
const limitFields = (limits, values, typed, fixed = {}) =>
  Object.entries(limits).map(([name, [label, step]]) => {
    const control = input(typed[name] ?? values[name] ?? '', (text) => (typed[name] = text), {
      type: 'number',
      min: step === 1 ? 1 : 0,
      step,
      disabled: name in fixed,
    })
    return field([t(label), name in fixed && ` (${t('fixed by {0}', fixed[name])})`], control)
  })

export function autoArchivePane() {
  const [settings, sweep, workspaces, part] = [
    new Live(),
    new Live(),
    new Live({ isPolled: false }),
    showing(PREVIEW_ROWS),
  ]
  let typed = {}

  async function editWorkspace(key, limits = {}) {
    const [place, own] = [key === undefined && placePicker('Workspace'), {}]
    let exclude = limits.exclude ?? false
    const view = () => [
      place && place.view(),
      toggle(t('Never archive here'), exclude, (isOn) => (exclude = isOn)),
      !exclude && limitFields(LIMITS, limits, own),
    ]
    if (!(await ask({ title: key ?? t('Add a rule'), view, confirm: t('Save') }))) return
    // A path reads better in the file than an id, and outlasts the workspace's removal.
    key ??= byTitle(workspaces.value).find(({ id }) => id === place.value())?.path ?? place.value()
    await save({ workspaces: { [key]: { ...limits, ...numbers(own), exclude } } })
  }

  function workspaceLine([key, limits]) {
    const rule = limits.exclude
      ? [t('Never archive here')]
      : Object.keys(LIMITS)
          .filter((name) => limits[name])
          .map((name) => t('{0}: {1}', t(LIMITS[name][0]), limits[name]))
    const actions = [
      button(t('Edit'), () => editWorkspace(key, limits)),
      button(t('Remove'), () => save({ workspaces: { [key]: null } })),
    ]
    return h(
      'tr',
      { key },
      cell([key, rule.map((words) => h('div', { class: 'muted' }, words))], 'wide'),
      cell(actions, 'actions'),
    )
  }

  function rules({ values, fixed, problem: fault }) {
    const onsubmit = (event) => {
      event.preventDefault()
      attempt(async () => {
        const { auto_archive, ...limits } = typed
        await save({ auto_archive, ...numbers(limits) })
        typed = {}
        tell('Saved. It is in force now.')
      })
    }
    const label = [
      t('Archive the oldest whenever a conversation is created'),
      'auto_archive' in fixed && ` (${t('fixed by {0}', fixed.auto_archive)})`,
    ]
    const own = Object.entries(values.workspaces)
    return [
      problem(fault),
      h(
        'form',
        { class: 'card padded stacked', onsubmit },
        h(
          'fieldset',
          { disabled: 'auto_archive' in fixed },
          toggle(label, typed.auto_archive ?? values.auto_archive, (isOn) => (typed.auto_archive = isOn)),
        ),
        limitFields(GENERAL_LIMITS, values, typed, fixed),
        note(t('What is on screen, busy, pinned or scheduled always stays. Nothing is deleted.')),
        bar(h('button', { class: 'primary', disabled: !Object.keys(typed).length }, t('Save'))),
      ),
      section(
        t('Rules for one workspace'),
        own.length > 0 && table(null, own.map(workspaceLine)),
        bar(button(t('Add a rule'), () => editWorkspace())),
      ),
    ]
  }

  function preview({ results, next, error }) {
    if (error) return problem(error)
    const all = [...results, ...next]
    const line = (row) =>
      h(
        'tr',
        { key: row.id },
        cell(titleOf(row), 'wide'),
        cell(row.when === 'now' ? reasonName(row.reason) : t('With the next new one'), 'muted'),
      )
    const summary = results.length
      ? t('{0} would be archived now.', conversations(results.length))
      : t('Nothing would be archived now.')
    const shown = all.slice(0, part.limit)
    return [
      bar(
        h('span', { class: 'grow' }, summary),
        results.length > 0 && button(t('Archive now'), () => perform({ kind: 'sweep' })),
      ),
      all.length > 0 && table(null, shown.map(line)),
      part.more(shown.length, all.length),
    ]
  }

  return () => {
    workspaces.read('workspaces')
    return h(
      'div',
      { class: 'columns' },
      section(t('Rules'), loaded(settings.read('settings'), rules)),
      section(t('Next sweep'), loaded(sweep.read('sweep'), preview)),
    )
  }
}
