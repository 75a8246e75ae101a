// Views are functions that describe elements. A redraw changes only what differs, so the pointer,
// focus, scrolling and selected text stay where they are. Strings only ever become text nodes.

const DRAWN = Symbol('drawn')
const HELD_BY_THE_ELEMENT = ['value', 'checked']

const styles = new CSSStyleSheet()
styles.replaceSync(await (await fetch(new URL('style.css', import.meta.url))).text())

const views = new Map()
let isDue = false

/** Counts redraws, so that a reader can tell whether it is still on screen. */
export let frame = 0

/** `key` tells an element from its siblings. `mounted` is called once it is in the page. */
export const h = (tag, properties = {}, ...children) => ({ tag, properties, children })

/** Shows `view` inside `element`, apart from the page's own styles. Returns how to stop. */
export function mount(element, view) {
  const root = element.shadowRoot ?? element.attachShadow({ mode: 'open' })
  root.adoptedStyleSheets = [styles]
  views.set(root, view)
  redraw()
  return () => {
    views.delete(root)
    redraw()
  }
}

/** Every event handler is followed by this. */
export function redraw() {
  if (isDue) return
  isDue = true
  queueMicrotask(() => {
    isDue = false
    frame += 1
    for (const [root, view] of views) {
      const focused = root.activeElement
      drawChildren(root, [view()])
      if (focused?.isConnected && !root.activeElement) focused.focus({ preventScroll: true }) // its row was moved
    }
  })
}

/** A child with no key is known by its place, which an absent sibling or a longer list does not shift. */
function* keyed(children, prefix = '') {
  for (const [index, child] of children.entries()) {
    if (Array.isArray(child)) yield* keyed(child, `${prefix}${index}.`)
    else if (child || child === 0) yield [`${prefix}${child.tag}:${child.properties?.key ?? index}`, child]
  }
}

function drawChildren(parent, children) {
  const wanted = new Map(keyed(children))
  const nodes = (parent[DRAWN] ??= { nodes: new Map(), properties: {} }).nodes
  for (const [key, node] of nodes) {
    if (!wanted.has(key)) {
      nodes.delete(key)
      node.remove()
    }
  }
  let place = parent.firstChild
  for (const [key, child] of wanted) {
    if (!nodes.has(key)) nodes.set(key, create(child))
    const node = nodes.get(key)
    if (child.tag) drawElement(node, child)
    else if (node.data !== String(child)) node.data = child
    if (node === place) place = place.nextSibling
    else parent.insertBefore(node, place)
  }
}

function create({ tag, properties }) {
  if (!tag) return document.createTextNode('')
  const element = document.createElement(tag)
  if (properties.mounted) queueMicrotask(() => properties.mounted(element))
  return element
}

function drawElement(element, { properties, children }) {
  drawChildren(element, children) // first, since a select's value needs its options
  const before = element[DRAWN].properties
  element[DRAWN].properties = properties
  for (const name in { ...before, ...properties }) {
    const value = properties[name]
    if (name === 'key' || name === 'mounted') continue
    if (name.startsWith('on')) element[name] ??= (event) => handle(element, name, event)
    else if (HELD_BY_THE_ELEMENT.includes(name)) {
      if (String(element[name]) !== String(value)) element[name] = value
    } else if (value !== before[name]) setAttribute(element, name, value)
  }
}

function handle(element, name, event) {
  element[DRAWN].properties[name]?.(event)
  redraw()
}

function setAttribute(element, name, value) {
  if (value == null || (value === false && !name.startsWith('aria-'))) element.removeAttribute(name)
  else element.setAttribute(name, value)
}

// Inside dsh, its language setting is what changes this.
new MutationObserver(redraw).observe(document.documentElement, { attributeFilter: ['lang'] })
