// "Move to…", export and delete in a session's menu in the sidebar.

import { chosenRows, exportBundle, move, remove } from '../actions.js'
import { get } from '../api.js'
import { attempt } from '../notices.js'
import { t } from '../words.js'

const FIRST_ORDER = 500 // after dsh's own

const ITEMS = [
  ['Move to…', 'IconFolderOpenOutlineRegular', move],
  ['Export with Steward', 'IconDownloadOutlineRegular', exportBundle],
  ['Delete…', 'IconTrashOutlineRegular', (chosen, row) => remove(chosen, { archivesFirst: row.state !== 'archived' })],
]

export function addToMenu(_, { add, element, primitives }) {
  for (const [index, [label, icon, act]] of ITEMS.entries()) {
    function Item({ sessionId, useMenuOpenState }) {
      const [, setMenuOpen] = useMenuOpenState()
      const onSelect = () => {
        setMenuOpen(false)
        // Asking first means that a worker which is down is reported before any question.
        attempt(() => get('session', { id: sessionId }).then((row) => act(chosenRows([row]), row)))
      }
      return element(primitives.MenuItemButton, { icon: element(primitives[icon]), onSelect }, t(label))
    }
    add('sidebar.workspaces.session.menu.item', { id: `dsh-steward-${index}`, order: FIRST_ORDER + index }, Item)
  }
}
