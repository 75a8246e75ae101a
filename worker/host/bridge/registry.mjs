// Applies a change (worker/host/change.py) to the registry, cache and schedule in dsh's memory.

import fs from 'node:fs'
import { setImmediate } from 'node:timers/promises'
import { editMarks, isFunction, without } from './marks.mjs'
import { announce, logName } from './sessions.mjs'

const STORABLE_ID = /^[\w-]+$/
const ANNOUNCED_AT_ONCE = 25

/** The private members that re-homing needs and this dsh lacks. The worker refuses if there are any. */
export function missingMembers(ctx) {
  const registry = ctx.get('workspaceRegistry')
  const cache = ctx.get('sessionProjectionCache')
  const [workspace] = registry.list()
  const checks = {
    'workspaceRegistry.indexHeader': isFunction(registry.indexHeader) && registry.headers instanceof Map,
    'workspaceRegistry.createCanonical': isFunction(registry.createCanonical) && isFunction(registry.enqueueOperation),
    'workspace.mutate': !workspace || (isFunction(workspace.mutate) && Array.isArray(workspace.record?.sessionIds)),
    'sessionProjectionCache.table': !cache || isFunction(cache.table?.put),
  }
  return Object.keys(checks).filter((member) => !checks[member])
}

export async function applyChange(ctx, change) {
  const { archive = [], restore = [], pin = [], forget = [], place = [], labels = [], schedules = {} } = change
  const registry = ctx.get('workspaceRegistry')
  // This dsh loaded a sound registry, so writing that out again mends the file.
  if (change.mend) await registry.enqueueOperation(() => registry.setState(registry.requireState()))
  const closed = labels.filter(({ header }) => !ctx.get('sessions').get(header.id))
  await editCache(ctx, forget, closed)
  await Promise.all(closed.map(({ header }) => registry.indexHeader(header)))
  for (const arrangement of change.arrange ?? []) await arrange(registry, arrangement)
  await editMembers(registry, forget, place)
  await reorder(registry, change.reorder ?? {})
  await retire(registry, change.retire ?? {})
  await editSchedule(ctx, new Set(forget), schedules)
  const refused = await editMarks(ctx, archive, [...restore, ...forget], forget, change.only_if_closed)
  for (const id of pin) if (!registry.archivedSessionIds.includes(id)) await registry.pinSession(id)
  for (const id of forget) {
    registry.headers.delete(id)
    ctx.emit('api-session/removed', id)
  }
  announceAll(ctx, registry, closed).catch((error) => ctx.logger.warn(`dsh-steward: ${error}`))
  return refused
}

/** The first few at once. The rest follow the reply, and leave dsh time for its own work in between. */
async function announceAll(ctx, registry, labels) {
  const sessions = ctx.get('sessions')
  const current = Number(/\.v(\d+)\./.exec(logName(ctx))?.[1] ?? 0)
  for (const [index, { header }] of labels.entries()) {
    if (index && index % ANNOUNCED_AT_ONCE === 0) await setImmediate()
    // It may have been opened, deleted or moved again meanwhile.
    const indexed = registry.headers.get(header.id)
    if (sessions.get(header.id) || !indexed || indexed.cwd !== header.cwd) continue
    announce(ctx, { ...header, version: current }, header.version < current ? 'migration-required' : 'current')
  }
}

async function arrange(registry, { path, title, ahead_of: aheadOf }) {
  // Unlike `create`, this does not insist on the folder, which may not have been renamed back yet.
  const workspace = await registry.enqueueOperation(() => registry.createCanonical(path, title))
  if (workspace.title !== title) await workspace.setTitle(title)
  if (aheadOf === null) return
  await registry.insertBefore(workspace.id, registry.list().find((other) => other.path === aheadOf)?.id)
}

async function reorder(registry, orders) {
  for (const workspace of registry.list().filter(({ path }) => Object.hasOwn(orders, path))) {
    await workspace.mutate((record) => {
      const members = new Set(record.sessionIds)
      const listed = new Set(orders[record.path].filter((id) => members.has(id)))
      const following = listed.values()
      return { ...record, sessionIds: record.sessionIds.map((id) => (listed.has(id) ? following.next().value : id)) }
    })
  }
}

async function retire(registry, ignored) {
  for (const workspace of registry.list().filter(({ path }) => Object.hasOwn(ignored, path))) {
    const members = without(workspace.record.sessionIds, new Set(ignored[workspace.path]))
    if (!members.length) await registry.delete(workspace.id)
  }
}

async function editMembers(registry, forget, place) {
  const leaving = new Set([...forget, ...place.map(({ id }) => id)])
  if (!leaving.size) return
  const arriving = Map.groupBy(place, ({ workspace }) => workspace)
  const registered = new Set(registry.list().map((workspace) => workspace.path))
  for (const folder of arriving.keys()) {
    if (folder && !registered.has(folder) && fs.existsSync(folder)) await registry.create(folder)
  }
  const touched = registry
    .list()
    .filter(({ path, record }) => arriving.has(path) || record.sessionIds.some((id) => leaving.has(id)))

  function membersAfter({ path, sessionIds }) {
    const members = new Set(without(sessionIds, leaving))
    const aheadOf = Map.groupBy(arriving.get(path) ?? [], ({ before }) => (members.has(before) ? before : null))
    const ahead = (member) => aheadOf.get(member)?.map(({ id }) => id) ?? []
    return [...[...members].flatMap((id) => [...ahead(id), id]), ...ahead(null)]
  }

  if (await setMembersAtOnce(registry, touched, membersAfter)) return
  // Out of the old workspaces first: dsh does not start on a registry that lists an id twice.
  for (const members of [({ sessionIds }) => without(sessionIds, leaving), membersAfter]) {
    for (const workspace of touched) await workspace.mutate((record) => ({ ...record, sessionIds: members(record) }))
  }
}

/** Private, and false if it cannot be done: `mutate` for many, with one write of the file and not one for each. */
async function setMembersAtOnce(registry, workspaces, membersOf) {
  const { table } = registry
  const unit = table?.host?.unit
  const stored = unit?.state?.tables?.get?.(table.tableName)
  const methods = [table?.host?.enqueue, table?.emitPut, unit?.publish, registry.host?.candidateMatches]
  if (!(stored instanceof Map && table.records instanceof Map && methods.every(isFunction))) return false
  await table.host.enqueue(async () => {
    const updatedAt = new Date().toISOString()
    const edits = workspaces
      .filter(({ id }) => table.records.has(id))
      .map((workspace) => {
        const old = table.records.get(workspace.id)
        const sessionIds = membersOf(old).filter((id) => registry.host.candidateMatches(id, old.path))
        return { workspace, old, record: { ...old, sessionIds, updatedAt } }
      })
    for (const { workspace, record } of edits) stored.set(workspace.id, record)
    try {
      if (edits.length) await unit.publish()
    } catch (error) {
      for (const { workspace, old } of edits) stored.set(workspace.id, old)
      throw error
    }
    for (const { workspace, record } of edits) table.records.set(workspace.id, (workspace.record = record))
    for (const { workspace, record } of edits) table.emitPut(workspace.id, record)
  })
  return true
}

function merged(record, { identity, rows, replaced }) {
  const { cwd: _, ...stored } = record?.identity ?? {}
  const version = stored.formatVersion ?? identity.formatVersion
  return !replaced && stored.createdAt === identity.createdAt && version === identity.formatVersion
    ? { identity: { ...stored, ...identity }, rows: { ...record.rows, ...rows } }
    : { identity: { ...identity, inheritedEventCount: 0 }, rows }
}

async function editCache(ctx, forget, labels) {
  const table = ctx.get('sessionProjectionCache')?.table
  if (!table) return
  const storable = labels.filter(({ header }) => STORABLE_ID.test(header.id))
  const { host, records } = table
  if (!isFunction(host?.enqueue) || !isFunction(host.unit?.tableDir) || !(records instanceof Map)) {
    for (const id of forget) await table.delete(id)
    for (const label of storable) await table.put(label.header.id, merged(table.get(label.header.id), label))
    return
  }
  // In the table's own queue, without the two syncs that `put` spends on a record that dsh can rebuild.
  await host.enqueue(async () => {
    const folder = host.unit.tableDir(table.tableName)
    fs.mkdirSync(folder, { recursive: true, mode: 0o700 })
    for (const id of forget.filter((id) => STORABLE_ID.test(id))) {
      fs.rmSync(`${folder}/${id}.json`, { force: true })
      records.delete(id)
    }
    for (const label of storable) {
      const record = merged(records.get(label.header.id), label)
      overwrite(`${folder}/${label.header.id}.json`, JSON.stringify({ version: host.unit.descriptor.version, record }))
      records.set(label.header.id, record)
    }
  })
}

function overwrite(file, text) {
  const descriptor = fs.openSync(file, fs.constants.O_RDWR | fs.constants.O_CREAT, 0o600)
  try {
    const padding = Math.max(fs.fstatSync(descriptor).size - Buffer.byteLength(text), 0)
    fs.writeFileSync(descriptor, text + ' '.repeat(padding))
  } finally {
    fs.closeSync(descriptor)
  }
}

async function editSchedule(ctx, forget, added) {
  const schedule = ctx.get('schedule')
  if (!schedule || (!forget.size && !Object.keys(added).length)) return
  for (const { id, sessionId } of await schedule.catalog()) {
    if (forget.has(sessionId)) await schedule.delete({ id, sessionId })
  }
  // Private, and only past reminders are at stake: a session with a live one cannot be archived.
  const tasks = (await schedule.getDomain?.())?.table('tasks')
  for (const [id, task] of Object.entries(added)) await tasks?.put(id, task)
}
