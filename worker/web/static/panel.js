// The panel: its tabs, and the pane that is open.

import { banner, spacer } from './controls.js'
import { h } from './dom.js'
import { activityPane } from './panes/activity.js'
import { autoArchivePane } from './panes/auto-archive.js'
import { conversationsPane } from './panes/conversations.js'
import { diskPane } from './panes/disk.js'
import { doctorPane } from './panes/doctor.js'
import { searchPane } from './panes/search.js'
import { tidyPane } from './panes/tidy.js'
import { transferPane } from './panes/transfer.js'
import { trashPane } from './panes/trash.js'
import { t } from './words.js'

export function panel({ first, onOpen, switches } = {}) {
  const tidy = tidyPane()
  const openInTidy = (id, seq) => {
    tidy.open(id, seq)
    open('Tidy')
  }
  const panes = {
    Conversations: conversationsPane({ openInTidy }),
    Search: searchPane({ openInTidy }),
    Tidy: tidy,
    'Auto-archive': autoArchivePane(),
    Trash: trashPane(),
    Disk: diskPane({ open }),
    Transfer: transferPane(),
    Doctor: doctorPane(),
    Activity: activityPane(),
  }
  const names = Object.keys(panes)
  let current = names.includes(first) ? first : names[0]

  function open(name) {
    current = name
    onOpen?.(name)
  }

  function tab(name, index) {
    const onkeydown = ({ key, target }) => {
      const step = { ArrowRight: 1, ArrowLeft: -1 }[key]
      if (!step) return
      const next = (index + step + names.length) % names.length
      target.parentNode.children[next].focus()
      open(names[next])
    }
    return h(
      'button',
      {
        role: 'tab',
        'aria-selected': name === current,
        tabindex: name === current ? 0 : -1,
        onclick: () => open(name),
        onkeydown,
      },
      t(name),
    )
  }

  return () => [
    h('header', {}, h('h1', {}, t('Steward')), h('nav', { role: 'tablist' }, names.map(tab)), spacer(), switches?.()),
    banner(),
    h('div', { key: current, class: 'pane', role: 'tabpanel', 'aria-label': t(current) }, panes[current]()),
  ]
}
