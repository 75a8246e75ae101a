// The panel's words. English is the key, and what has no translation shows in English.

import { MESSAGES } from './zh-messages.js'
import { WORDS } from './zh.js'

export const language = () => (document.documentElement.lang.startsWith('zh') ? 'zh' : 'en')

const filled = (words, values) => words.replace(/\{(\d)\}/g, (_, index) => values[index])

export const t = (words, ...values) =>
  filled(language() === 'zh' && Object.hasOwn(WORDS, words) ? WORDS[words] : words, values)

export const conversations = (count) => (count === 1 ? t('1 conversation') : t('{0} conversations', count))

// The longest first, since a short one such as "{0}: {1}" fits many.
const PATTERNS = Object.entries(MESSAGES)
  .sort(([one], [other]) => other.length - one.length)
  .map(([english, chinese]) => {
    const parts = english.split(/\{\d\}/).map((part) => part.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'))
    return { pattern: new RegExp(`^${parts.join('(.*?)')}$`), chinese }
  })
const LONGEST_TRANSLATED = 2000
const translations = new Map()

function inChinese(message) {
  for (const { pattern, chinese } of PATTERNS) {
    const values = message.match(pattern)?.slice(1)
    if (values)
      return chinese.replace(/\{(\d)\}|<(\d)>/g, (_, kept, inner) => (kept ? values[kept] : inChinese(values[inner])))
  }
  return message
}

/** A message from the worker, in the page's language. */
export function said(message) {
  if (language() !== 'zh' || !message || message.length > LONGEST_TRANSLATED) return message
  if (!translations.has(message)) translations.set(message, inChinese(message))
  return translations.get(message)
}

const TIMES = Object.fromEntries(
  ['en', 'zh'].map((each) => [each, new Intl.DateTimeFormat(each, { dateStyle: 'medium', timeStyle: 'short' })]),
)

export const when = (time) => (time == null ? '' : TIMES[language()].format(new Date(time)))

export function size(bytes) {
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), 4)
  return `${(bytes / 1000 ** power).toFixed(power > 1 ? 1 : 0)} ${['B', 'KB', 'MB', 'GB', 'TB'][power]}`
}

export const titleOf = (row) => row.title || t('Untitled')
