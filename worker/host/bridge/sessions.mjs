// What the worker can ask about, or do to, the sessions that dsh has open.

import path from 'node:path'

const EFFECT = Symbol.for('cordis.effect')

export function logName(ctx) {
  const located = ctx.get('sessionPersistence')?.locate?.({ id: 'any', cwd: '/' })
  return located?.path ? path.basename(located.path) : null
}

export async function presets(ctx) {
  const listed = await ctx.get('agentPresets')?.list?.()
  return Array.isArray(listed) ? listed.map((preset) => preset.id) : null
}

/** The kinds of work that dsh reports for a session: turn, job, subagent or schedule. */
export async function activity(ctx, sessionId) {
  const entries = await ctx.waterfall('workspace/session-activity', { sessionId }, async () => [])
  return entries.map((entry) => entry.kind)
}

/** Synchronous, so that no prompt can slip in between this check and what follows it. */
export function occupation(ctx, id) {
  const agent = ctx.get('agents')?.get(id)
  if (!agent) return undefined
  if (agent.status === 'running' || agent.phase?.kind === 'maintenance') return 'turn'
  const steering = agent.inbox?.nextStep?.some((message) => message.source?.kind === 'user')
  return steering || agent.inbox?.nextTurn?.length ? 'queued input' : undefined
}

/** A terminal in the sidebar reports no activity, and ends when its session is closed. */
export function hasTerminal(ctx, id) {
  return Boolean(ctx.get('terminalController')?.list(id).some(({ state }) => state !== 'exited' && state !== 'failed'))
}

export function defaultPermission(ctx) {
  const presets = ctx.get('permissionPresets')
  if (!presets) return null
  const { sandbox, approval } = presets.resolve(presets.defaultPreset)
  return { preset: presets.defaultPreset, sandbox, approval }
}

/** Private: the effect whose disposal flushes a session and frees its lease. */
function lifecycleOf(ctx, id) {
  for (const runtime of ctx.registry.values()) {
    for (const fiber of runtime.fibers ?? []) {
      for (const dispose of fiber._disposables ?? []) {
        if (dispose[EFFECT]?.label === `agentLoop.lifecycle(${id})`) return dispose
      }
    }
  }
}

/** Show a closed session in the page's sidebar, as the cache describes it. */
export function announce(ctx, header, formatStatus = 'current') {
  const summary = ctx.get('sessionController')?.listState?.summarizeCold?.({ header, formatStatus })
  if (summary && header.cwd !== undefined) ctx.emit('api-session/added', summary)
}

function refuseEvent() {
  throw new Error('dsh-steward is changing this conversation; send it again in a moment')
}

export async function close(ctx, { ids, terminals_too }) {
  const occupied = []
  for (const id of ids) {
    const session = ctx.get('sessions').get(id)
    if (!session) continue
    const busy = (await activity(ctx, id)).find((kind) => kind !== 'schedule') ?? occupation(ctx, id)
    const work = busy ?? (!terminals_too && hasTerminal(ctx, id) ? 'terminal' : undefined)
    const dispose = work ? undefined : lifecycleOf(ctx, id)
    if (!dispose) {
      occupied.push([id, work ?? 'an owner that cannot be asked to close it'])
      continue
    }
    const closed = dispose()
    // Until it has closed, dsh would still accept a prompt or a title for it, and then drop that.
    session.append = refuseEvent
    await closed
    announce(ctx, session.header) // closing took its row off the page
  }
  return occupied
}

/** How many events the session has, if it is open. The worker sees for itself how many reached the disk. */
export async function flush(ctx, { id }) {
  const session = ctx.get('sessions').get(id)
  if (!session) return null
  const count = session.seq
  await ctx.get('sessions').flush(session).catch(() => {})
  return count
}

export async function append(ctx, { id, seq, drafts }) {
  const session = ctx.get('sessions').get(id)
  if (session?.seq !== seq) return 'changed'
  const turn = drafts.find((draft) => draft.type === 'turn/start')?.data.turn
  const agent = ctx.get('agents')?.get(id)
  if (drafts.some((draft) => draft.on_surface)) {
    const work = occupation(ctx, id)
    if (work) return work
  }
  // Private: the agent counts turns by itself, and a repeated number would corrupt the log.
  if (turn && agent && agent.phase?.lastTurn !== turn - 1) return 'unsupported'
  for (const { type, data, on_surface } of drafts) {
    if (type === 'session/title') ctx.get('sessionTitle').rename(session, data.title)
    else session.append(type, data, ...(on_surface ? [{ surfaceOp: 'append' }] : []))
  }
  if (turn && agent) agent.phase.lastTurn = turn
  await ctx.get('sessions').flush(session)
  return null
}

export async function prompt(ctx, { id, text, request_id }) {
  const request = { requestId: request_id, sessionId: id, mode: 'queue', content: [{ type: 'text', text }] }
  await ctx.get('sessionController').prompt(request, new AbortController().signal)
}
