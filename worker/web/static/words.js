// The panel's words. English is the key, and what has no translation shows in English.

import { DAMAGE } from './zh-damage.js'
import { MESSAGES } from './zh-messages.js'
import { WORDS } from './zh.js'

export const language = () => (document.documentElement.lang.startsWith('zh') ? 'zh' : 'en')

const filled = (words, values) => words.replace(/\{(\d)\}/g, (_, index) => values[index])

export const t = (words, ...values) =>
  filled(language() === 'zh' && Object.hasOwn(WORDS, words) ? WORDS[words] : words, values)

export const conversations = (count) => (count === 1 ? t('1 conversation') : t('{0} conversations', count))

const PATTERNS = Object.entries({ ...MESSAGES, ...DAMAGE })
  .sort(([one], [other]) => other.length - one.length)
  .map(([english, chinese]) => {
    const parts = english.split(/\{\d\}/).map((part) => part.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'))
    return { pattern: new RegExp(`^${parts.join('(.*?)')}$`), chinese }
  })
const LONGEST_TRANSLATED = 2000
const translations = new Map()

const englishIn = (text) => text.replace(/[^a-z]/gi, '').length

/** Messages nest, so several patterns may fit. The one that leaves the least English wins, and then the longest. */
function inChinese(message) {
  if (!translations.has(message)) {
    const readings = PATTERNS.flatMap(({ pattern, chinese }) => {
      const values = message.match(pattern)?.slice(1)
      const value = (_, kept, inner) => (kept ? values[kept] : inChinese(values[inner]))
      return values ? [chinese.replace(/\{(\d)\}|<(\d)>/g, value)] : []
    })
    translations.set(message, readings.sort((one, other) => englishIn(one) - englishIn(other))[0] ?? message)
  }
  return translations.get(message)
}

/** A message from the worker, in the page's language. */
export const said = (message) =>
  language() === 'zh' && message && message.length <= LONGEST_TRANSLATED ? inChinese(message) : message

const TIMES = Object.fromEntries(
  ['en', 'zh'].map((each) => [each, new Intl.DateTimeFormat(each, { dateStyle: 'medium', timeStyle: 'short' })]),
)

export const when = (time) => (time == null ? '' : TIMES[language()].format(new Date(time)))

export function size(bytes) {
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), 4)
  return `${(bytes / 1000 ** power).toFixed(power > 1 ? 1 : 0)} ${['B', 'KB', 'MB', 'GB', 'TB'][power]}`
}

export const titleOf = (row) => row.title || t('Untitled')
