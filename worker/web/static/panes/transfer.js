// Export, import, and the projects whose repositories carry their conversations.

import { exportBundle } from '../actions.js'
import { post } from '../api.js'
import { badge, bar, button, card, cell, loaded, note, section, table, toggle } from '../controls.js'
import { h } from '../dom.js'
import { newId, perform } from '../jobs.js'
import { Live } from '../live.js'
import { subjectOf } from '../names.js'
import { ask, attempt, tell } from '../notices.js'
import { placePicker } from '../places.js'
import { conversations, said, t } from '../words.js'

async function importBundle(bundle) {
  const place = placePicker('Put them in', 'The folders that they came from')
  const view = () => [
    note(t('A conversation that is here already is brought up to date, and never overwritten.')),
    place.view(),
  ]
  if (!(await ask({ title: t('Import {0}', bundle.name), view, confirm: t('Import') }))) return
  const address = `uploads/${newId()}`
  tell('Sending the file…')
  const { file } = await post(address, bundle)
  await perform({ kind: 'import', file, to: place.value() || undefined })
  await post(address, new Blob())
}

async function addProject() {
  const place = placePicker('Project')
  const warning = t(
    'Whole transcripts will be put in its repository, under .dsh-sessions. Anyone who can read the repository can read them.',
  )
  let isChosenOnly = false
  const choice = () => toggle(t('Only the conversations that I put in'), isChosenOnly, (isOn) => (isChosenOnly = isOn))
  const view = () => [
    place.view(),
    choice(),
    h('p', { class: 'bad' }, warning),
    note(t('Conversations that the repository already holds are brought into dsh.')),
  ]
  if (!(await ask({ title: t('Add a project'), view, confirm: t('Add') }))) return
  await perform({ kind: 'add_project', directory: place.value(), chosen_only: isChosenOnly })
}

function projectLine({ root, sessions, not_exported, uncommitted, held, titles }) {
  const facts = [
    conversations(sessions.length),
    not_exported > 0 && t('{0} not exported', not_exported),
    uncommitted ? t('{0} uncommitted', uncommitted.length) : t('not in a git repository'),
  ]
  const heldLine = ([id, reason]) =>
    h(
      'div',
      {},
      badge('waiting', t('held back')),
      subjectOf({ id, title: titles[id] }),
      h('span', { class: 'muted' }, ` ${said(reason)}`),
    )
  const run = (kind) => () => perform({ kind, directory: root })
  return h(
    'tr',
    { key: root },
    cell(
      [root, h('div', { class: 'muted' }, facts.filter(Boolean).join(' · ')), Object.entries(held).map(heldLine)],
      'wide',
    ),
    cell([button(t('Sync'), run('sync_project')), button(t('Stop carrying'), run('remove_project'))], 'actions'),
  )
}

export function transferPane() {
  const projects = new Live()
  const onchange = ({ target }) => {
    const [bundle] = target.files
    target.value = '' // or choosing the same file again would do nothing
    if (bundle) attempt(() => importBundle(bundle))
  }
  const padded = (...content) => h('div', { class: 'card padded' }, content)
  return () => [
    h(
      'div',
      { class: 'columns' },
      section(
        t('Export'),
        padded(
          note(
            t(
              'One ZIP file with every conversation, its subagents and its attachments. To export some, select them under Conversations.',
            ),
          ),
          bar(button(t('Export everything'), () => exportBundle())),
        ),
      ),
      section(
        t('Import'),
        padded(
          note(t('A ZIP file from Steward, or from the export in dsh itself.')),
          bar(
            h('label', { class: 'file' }, t('Choose a file…'), h('input', { type: 'file', accept: '.zip', onchange })),
          ),
        ),
      ),
    ),
    section(
      t('Projects that carry their conversations'),
      loaded(projects.read('projects'), (found) =>
        found.length
          ? table(null, found.map(projectLine))
          : card(
              note(
                t(
                  'A project can keep its conversations in its repository, so that git carries them to other machines.',
                ),
              ),
            ),
      ),
      bar(button(t('Add a project'), addProject)),
    ),
  ]
}
