// The panel on its own page, with switches for the language and the theme.

import { button } from './controls.js'
import { h, mount } from './dom.js'
import { showOverlay } from './overlay.js'
import { panel } from './panel.js'
import { language, t } from './words.js'

const YEAR_SECONDS = 365 * 24 * 3600
const page = document.documentElement

// Cookies, because the panel's port changes with each start and other storage belongs to one port.
const recalled = (name) => document.cookie.match(`(?:^|; )dsh-steward-${name}=(\\w+)`)?.[1]

function remember(name, value) {
  document.cookie = `dsh-steward-${name}=${value}; max-age=${YEAR_SECONDS}; samesite=strict`
  return value
}

const switchLanguage = () => (page.lang = remember('language', language() === 'zh' ? 'en' : 'zh'))
const switchTheme = () =>
  (page.style.colorScheme = remember('theme', page.style.colorScheme === 'dark' ? 'light' : 'dark'))

page.lang = recalled('language') ?? navigator.language
page.style.colorScheme = recalled('theme') ?? (matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light')
document.body.style.cssText = 'margin: 0; height: 100vh'

const view = panel({
  first: location.hash.slice(1),
  onOpen: (name) => history.replaceState(null, '', `#${name}`),
  switches: () => [
    button(language() === 'zh' ? 'English' : '中文', switchLanguage),
    button(t('Switch theme'), switchTheme, { repeats: true }),
  ],
})
mount(document.body.appendChild(document.createElement('div')), () => h('div', { class: 'steward page' }, view()))
showOverlay()
