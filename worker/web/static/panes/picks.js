// What is in a basket, in the order in which it will be carried, and where to.

import { openInDsh } from '../actions.js'
import { badge, bar, button, field, loaded, note, problem, section, select, showing } from '../controls.js'
import { h } from '../dom.js'
import { controlsOf, perform } from '../jobs.js'
import { Live } from '../live.js'
import { ask } from '../notices.js'
import { chooseConversation, placePicker } from '../places.js'
import { said, t, titleOf } from '../words.js'

const LISTED_PICKS = 100

export function pickList() {
  const [place, target, part] = [placePicker('Target workspace'), new Live(), showing(LISTED_PICKS)]
  let [mode, targetId] = ['new', undefined]

  const destination = () => (mode === 'new' ? { to: place.value() || undefined } : { into: targetId })

  async function chooseTarget() {
    const row = await chooseConversation(t('Target conversation'), { state: 'active' }, (row) => row.blocked.receive)
    targetId = row?.id ?? targetId
  }

  /** The target is kept by its id, wherever it is moved. Gives its view and the reason against it. */
  function targetState() {
    if (mode === 'new') return [place.view(), !place.value() && t('Choose a target')]
    const { value, error, isCurrent } = targetId ? target.read('session', { id: targetId }) : {}
    const row = isCurrent ? value : undefined
    const obstacle = isCurrent && (error?.message ?? row.blocked.receive)
    const label = row ? `${titleOf(row)} — ${row.workspace ?? t('Ungrouped')}` : t('Choose…')
    const chooser = h(
      'div',
      { class: 'field' },
      h('span', {}, t('Target conversation')),
      button(label, chooseTarget, { class: 'chooser' }),
    )
    return [[chooser, problem(obstacle)], said(obstacle) || (!row && t('Choose a target'))]
  }

  function relocate(basket) {
    const offer = ([{ id }]) => button(t('Open in dsh'), () => openInDsh(id))
    return perform({ name: basket.name, ...destination() }, { kind: 'relocate', route: 'basket/relocate', offer })
  }

  function preview(basket) {
    const block = new Live({ isPolled: false })
    const view = () =>
      loaded(block.read('basket/preview', { name: basket.name, ...destination() }), ({ text }) =>
        h('pre', { tabindex: 0 }, text),
      )
    return ask({ title: t('What the model will be given'), view })
  }

  function line(basket, pick, index, picks) {
    const shift = (label, sign, by, isAtEdge) =>
      button(sign, () => isAtEdge || basket.shift(pick, by), {
        repeats: true,
        'aria-label': t(label),
        title: t(label),
        class: isAtEdge ? 'idle' : null,
      })
    return h(
      'li',
      { key: `${pick.seq}:${pick.session}` },
      pick.session !== picks[index - 1]?.session && h('small', { class: 'line' }, titleOf(pick)),
      bar(
        pick.problem ? badge('not-done', t('left out')) : badge(pick.role),
        h(
          'span',
          { class: `grow ${pick.problem ? 'bad' : 'line'}`, title: pick.text },
          pick.problem ? said(pick.problem) : pick.text,
        ),
        shift('Move up', '↑', -1, index === 0),
        shift('Move down', '↓', 1, index === picks.length - 1),
        button('✕', () => basket.set(pick, false), { 'aria-label': t('Remove'), title: t('Remove') }),
      ),
    )
  }

  function contents(basket, { picks, tokens, budget, job }) {
    const [targetView, obstacle] = targetState()
    const [isEmpty, isOver] = [picks.every((pick) => pick.problem), tokens > budget]
    const nothing = isEmpty && t('Nothing is selected')
    const reason =
      (job && t('These are on their way')) ||
      nothing ||
      (isOver && t('Over the budget')) ||
      obstacle ||
      (!basket.isSettled && t('Loading…'))
    const amount = t('about {0} of {1} tokens', tokens, budget)
    const shown = picks.slice(0, part.limit)
    return [
      bar(
        h('strong', {}, t('{0} selected', picks.length)),
        h('progress', {
          max: budget,
          value: Math.min(tokens, budget),
          class: isOver ? 'over' : null,
          'aria-label': amount,
        }),
        h('span', { class: isOver ? 'bad' : 'muted' }, amount),
      ),
      picks.length
        ? h(
            'ol',
            { class: 'picks' },
            shown.map((pick, index) => line(basket, pick, index, picks)),
          )
        : note(t('Tick messages to carry them to another conversation.')),
      part.more(shown.length, picks.length),
      field(
        t('Carry to'),
        select(
          mode,
          [
            ['new', t('A new conversation')],
            ['existing', t('An existing conversation')],
          ],
          (value) => (mode = value),
        ),
      ),
      targetView,
      job &&
        bar(
          h(
            'span',
            { class: 'grow muted' },
            job.waiting_for ? t('{0}: {1}', t('waiting'), said(job.waiting_for)) : t('working…'),
          ),
          controlsOf(job),
        ),
      h(
        'div',
        { class: 'bar end', role: 'toolbar' },
        button(t('Clear'), () => basket.drop(), { reason: !picks.length && nothing }),
        button(t('Preview'), () => preview(basket), { reason: nothing }),
        button(t('Relocate'), () => relocate(basket), { reason, class: 'primary' }),
      ),
    ]
  }

  return (basket, chooser) =>
    section(
      t('Basket'),
      chooser,
      loaded(basket.read(), (found) => contents(basket, found)),
    )
}
