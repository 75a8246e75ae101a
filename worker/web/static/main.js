// The frame: tabs, theme, language, and the poll that keeps the open pane current.

import { activityPane } from './activity.js'
import { get } from './api.js'
import { button, h } from './dom.js'
import { outcome, showProblem } from './outcome.js'
import { tidyPane } from './tidy.js'
import { language, t } from './words.js'
import { workspacePane } from './workspace.js'

const POLL_MS = 700
const panes = { Workspace: workspacePane(), Tidy: tidyPane(), Activity: activityPane() }
const names = Object.keys(panes)
const main = h('main', { role: 'tabpanel' })
const offline = h('p', { className: 'banner', role: 'alert', hidden: true })
offline.textContent = t('The worker cannot be reached. Start `dsh-steward run`, then `dsh-steward panel`.')
let current

const tabs = names.map((name, index) =>
  h('button', {
    role: 'tab',
    textContent: t(name),
    onclick: () => open(name),
    onkeydown({ key }) {
      const step = { ArrowRight: 1, ArrowLeft: -1 }[key]
      if (!step) return
      const next = tabs.at((index + step) % tabs.length)
      next.focus()
      next.click()
    },
  }),
)

function open(name) {
  current = panes[name]
  history.replaceState(null, '', `#${name}`)
  tabs.forEach((tab, index) => {
    tab.setAttribute('aria-selected', names[index] === name)
    tab.tabIndex = names[index] === name ? 0 : -1
  })
  main.replaceChildren(current.element)
  current.refresh()
}

function setTheme(theme) {
  document.documentElement.dataset.theme = theme
}

function switchTheme() {
  const theme = document.documentElement.dataset.theme === 'dark' ? 'light' : 'dark'
  localStorage.setItem('theme', theme)
  setTheme(theme)
}

function switchLanguage() {
  localStorage.setItem('language', language === 'zh' ? 'en' : 'zh')
  location.reload()
}

async function poll() {
  for (let seen; ; await new Promise((resolve) => setTimeout(resolve, POLL_MS))) {
    if (document.hidden) continue
    const { revision } = await get('revision').catch(() => ({}))
    offline.hidden = Boolean(revision)
    if (revision && revision !== seen) await current.refresh().catch(showProblem)
    seen = revision
  }
}

document.documentElement.lang = language
setTheme(localStorage.getItem('theme') ?? (matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light'))
document.body.append(
  h(
    'header',
    {},
    h('h1', {}, 'dsh-steward'),
    h('nav', { role: 'tablist', className: 'grow' }, tabs),
    button('language', language === 'zh' ? 'English' : '中文', switchLanguage),
    button('theme', t('Switch theme'), switchTheme),
  ),
  offline,
  main,
  outcome,
)
addEventListener('changed', () => current.refresh())
addEventListener('unhandledrejection', ({ reason }) => showProblem(reason))
open(names.find((name) => location.hash === `#${name}`) ?? names[0])
poll()
