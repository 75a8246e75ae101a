// What the home holds, by workspace and by kind, and what could be freed.

import { button, cell, loaded, note, section, showing, table } from '../controls.js'
import { h } from '../dom.js'
import { perform } from '../jobs.js'
import { Live } from '../live.js'
import { storageName } from '../names.js'
import { ask } from '../notices.js'
import { said, size, t } from '../words.js'

const CHARTED_WORKSPACES = 15

function chart(bars) {
  const largest = Math.max(1, ...bars.map(({ bytes }) => bytes))
  const line = ({ name, path, bytes }) =>
    h(
      'tr',
      { key: path ?? name, title: path },
      cell(name, 'name'),
      cell(h('progress', { class: 'chart', max: largest, value: bytes, 'aria-label': name }), 'wide'),
      cell(size(bytes), 'number'),
    )
  return table(null, bars.map(line))
}

async function reclaim() {
  const view = () => [
    note(t('These are attachments and other files that no stored or deleted conversation uses.')),
    h('p', { class: 'bad' }, t('This cannot be undone.')),
  ]
  if (await ask({ title: t('Erase the leftovers?'), view, confirm: t('Erase'), kind: 'danger' }))
    await perform({ kind: 'reclaim', confirm: true })
}

export function diskPane({ open }) {
  const [usage, part] = [new Live({ isPolled: false }), showing(CHARTED_WORKSPACES)]
  const ways = {
    trash: ['Erasing the trash', 'Open', () => open('Trash')],
    archived: ['Deleting and erasing what is archived', 'Open', () => open('Conversations')],
    leftovers: ['Erasing files that nothing uses', 'Erase', reclaim],
  }

  function view({ total, kinds, workspaces, freeable, notes }) {
    const byKind = Object.entries(kinds)
      .filter(([, bytes]) => bytes)
      .sort(([, one], [, other]) => other - one)
    const shown = workspaces
      .slice(0, part.limit)
      .map(({ title, path, bytes }) => ({ name: title ?? path ?? t('Ungrouped'), path, bytes }))
    const way = ([name, [words, label, act]]) =>
      h(
        'tr',
        {},
        cell(t(words), 'wide'),
        cell(size(freeable[name]), 'number'),
        cell(button(t(label), act, { reason: !freeable[name] && t('nothing to do') }), 'actions'),
      )
    return h(
      'div',
      { class: 'columns' },
      section(t('By workspace'), chart(shown), part.more(shown.length, workspaces.length)),
      h(
        'div',
        {},
        section(
          t('{0} in all', size(total)),
          chart(byKind.map(([kind, bytes]) => ({ name: storageName(kind), bytes }))),
        ),
        section(
          t('What could be freed'),
          table(null, Object.entries(ways).map(way)),
          notes.map((words) => note(said(words))),
        ),
      ),
    )
  }

  return () => loaded(usage.read('usage'), view)
}
