// How the model's tool calls and the slash commands look in dsh's chat.

import { openInDsh } from '../actions.js'
import { button } from '../controls.js'
import { h } from '../dom.js'
import { changed } from '../live.js'
import { conversations, said, t, titleOf } from '../words.js'

const OWN_COMMANDS = ['steward', 'external-session']
const LISTED_ROW = /^\d* {2}/ // a message or a title, which is the user's own text

const one = (row) => ({ summary: titleOf(row), rows: [row] })

/** Each has a name, and tells its result as a summary and the conversations that it is about. */
const TOOLS = {
  create_session: ['Create a conversation', one],
  rename_session: ['Rename a conversation', one],
  archive_session: ['Archive a conversation', one],
  switch_session: ['Switch to a conversation', one],
  get_session: ['Look at a conversation', one],
  get_current_session: ['Look at this conversation', one],
  list_sessions: ['List conversations', ({ total, sessions }) => ({ summary: conversations(total), rows: sessions })],
  search_sessions: [
    'Search conversations',
    ({ matches }) => ({ summary: t('{0} found', matches.length), rows: matches }),
  ],
  external_session_status: [
    'Look at the projects',
    ({ projects }) => ({ summary: projects.map(({ root }) => root).join(', ') }),
  ],
  external_session_move: ['Change what a project carries', one],
}

function card(title, summary, isBad, body, isOpen) {
  const head = h('summary', {}, h('strong', {}, title), h('span', { class: isBad ? 'bad' : 'muted' }, summary))
  return h('details', { class: 'steward', open: isOpen }, head, body)
}

function link({ id, seq, role, title, snippet, kind }) {
  const name =
    kind === 'subagent'
      ? titleOf({ title })
      : button(titleOf({ title }), () => openInDsh(id, role === 'title' ? undefined : seq), { class: 'link' })
  return h('li', {}, name, snippet && h('span', { class: 'muted' }, ` ${snippet}`))
}

/** A result that dsh shortened, or that another plugin's tool of the same name gave, is shown as it is. */
function told(describe, text) {
  try {
    return describe(JSON.parse(text))
  } catch {
    return {}
  }
}

function toolView(title, describe, { phase, block }) {
  if (phase !== 'result') return card(t(title), t('working…'))
  const text = block.content.map((part) => part.text ?? '').join('\n')
  const { summary, rows } = block.isError ? { summary: said(text.replace(/^Error: /, '')) } : told(describe, text)
  const asked = h('pre', { class: 'muted' }, block.call?.argsRaw)
  return card(t(title), summary, block.isError, [
    asked,
    rows ? h('ul', {}, rows.map(link)) : h('pre', {}, block.isError ? summary : text),
  ])
}

function commandView({ node: { name, outcome } }) {
  const translated = (line) => (LISTED_ROW.test(line) ? line : said(line))
  const [first, ...rest] = outcome ? (outcome.text ?? '').split('\n').map(translated) : [t('working…')]
  return card(`/${name}`, first, outcome?.kind === 'error', h('pre', {}, rest.join('\n') || first), rest.length > 0)
}

/** The New Session screen has no chat in which a command's answer could show, so it goes above the composer. */
function addAnswerOnBlank(ctx, addView) {
  let last = {}
  ctx.on('command/executed', (sessionId, name, outcome) => {
    const isOurs = OWN_COMMANDS.includes(name) || (outcome.kind === 'error' && ['new', 'clear'].includes(name))
    last = isOurs ? { sessionId, node: { name, outcome } } : {}
    changed() // it may have filled a basket
  })
  const view = ({ sessionId, session }) =>
    session.blank && last.sessionId === sessionId && h('div', { class: 'docked' }, commandView(last))
  addView('conversation.input.dock', { id: 'dsh-steward', order: 50 }, () => view)
}

export function addCards(ctx, { addView }) {
  for (const [key, [title, describe]] of Object.entries(TOOLS))
    addView('tool.call.toolview', { key }, () => (call) => toolView(title, describe, call))
  for (const key of OWN_COMMANDS) addView('conversation.chat.commandview', { key }, () => commandView)
  addAnswerOnBlank(ctx, addView)
}
