// Chooses where something goes: a workspace, any other folder, or a conversation.

import { badge, button, field, input, loaded, note, select, showing, typing } from './controls.js'
import { h } from './dom.js'
import { Live } from './live.js'
import { ask } from './notices.js'
import { said, t, titleOf, when } from './words.js'

const OTHER = 'other'
const OFFERED_CONVERSATIONS = 30

export const byTitle = (workspaces = []) =>
  workspaces.filter(({ id }) => id).sort((one, other) => one.title.localeCompare(other.title))

/** With `otherwise`, which says what that means, the user may choose no place. */
export function placePicker(label, otherwise) {
  const workspaces = new Live({ isPolled: false })
  let [chosen, path] = ['', '']
  return {
    value: () => (chosen === OTHER ? path.trim() : chosen),
    view() {
      const offered = byTitle(workspaces.read('workspaces').value).map(({ id, title, path }) => [
        id,
        `${title} — ${path}`,
      ])
      const options = [['', t(otherwise ?? 'Choose…')], ...offered, [OTHER, t('Another folder…')]]
      const focus = (element) => element.focus()
      return [
        field(
          t(label),
          select(chosen, options, (value) => (chosen = value), { required: !otherwise }),
        ),
        chosen === OTHER &&
          field(
            t('Folder'),
            input(path, (value) => (path = value), { required: true, placeholder: '~/code/shop', mounted: focus }),
          ),
      ]
    },
  }
}

/** Resolves with a session's row, or undefined. `whyNot` gives the reason against choosing one. */
export function chooseConversation(title, filters = {}, whyNot = () => null) {
  const [sessions, search, part] = [new Live({ isPolled: false }), typing(), showing(OFFERED_CONVERSATIONS)]
  const choice = (row, answer) => {
    const about = h(
      'small',
      {},
      `${row.workspace ?? t('Ungrouped')} · ${when(row.last_active)} `,
      row.state === 'archived' && badge('archived'),
    )
    return h(
      'li',
      { key: row.id },
      button([h('span', {}, titleOf(row)), about], () => answer(row), { class: 'choice', reason: said(whyNot(row)) }),
    )
  }
  const list =
    (answer) =>
    ({ rows, total }) =>
      total
        ? [
            h(
              'ul',
              {},
              rows.map((row) => choice(row, answer)),
            ),
            part.more(rows.length, total),
          ]
        : note(t('Nothing matches.'))
  const view = (answer) => [
    search.view({
      'aria-label': t('Find a conversation'),
      placeholder: t('Title, id or path'),
      onkeydown: (event) => event.key === 'Enter' && event.preventDefault(),
    }),
    h(
      'div',
      { class: 'choices' },
      loaded(
        sessions.read('sessions', { kind: 'conversation', ...filters, query: search.query, limit: part.limit }),
        list(answer),
      ),
    ),
  ]
  return ask({ title, view })
}
