// Fills the places that dsh's page offers to plugins, which take React components.

import { mount, redraw } from '../dom.js'

export function slotsOf(ctx, require) {
  const { createElement: element, useEffect, useRef } = require('react')
  const primitives = require('@deepseek-ai/dsh-client-ui-primitives')

  const add = (name, options, component) =>
    ctx.slots.inject(name, () => ctx.slots.register({ name, ...options }, component))

  /** `create` is called with the slot's properties, anew for each session, and returns a view of the latest ones. */
  function View({ create, properties }) {
    const [holder, latest] = [useRef(), useRef()]
    latest.current = properties
    useEffect(() => {
      const view = create(properties)
      return mount(holder.current, () => view(latest.current))
    }, [properties.sessionId])
    useEffect(redraw)
    return element('div', { ref: holder })
  }

  /** `useProperties` may call dsh's hooks. */
  const addView = (name, options, create, useProperties = (given) => given) =>
    add(name, options, (given) => element(View, { create, properties: useProperties(given) }))

  return { add, addView, element, primitives }
}
