// Chooses a workspace, or any other folder by its path.

import { field, h, setOptions } from './dom.js'
import { t } from './words.js'

const OTHER = 'other'

export function placePicker(onChange = () => {}) {
  const select = h('select', { onchange: changed })
  const path = h('input', { type: 'text', placeholder: '/', onchange: changed })
  const pathField = field(t('Absolute path'), path)

  function reveal() {
    pathField.hidden = select.value !== OTHER
    path.required = !pathField.hidden
  }

  function changed() {
    reveal()
    onChange()
  }

  return {
    fields: [field(t('Target workspace'), select), pathField],
    value: () => (select.value === OTHER ? path.value.trim() : select.value),
    isWorkspace: () => select.value !== OTHER,
    offer(workspaces) {
      setOptions(select, [...byTitle(workspaces).map(({ id, title, path }) => [id, `${title} — ${path}`]), [OTHER, t('Another folder…')]])
      reveal()
    },
  }
}

export const byTitle = (workspaces) =>
  workspaces.filter(({ id }) => id).sort((one, other) => one.title.localeCompare(other.title))
