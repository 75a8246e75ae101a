// Plain names for the words that jobs and audit records are stored with.

import { said, t, titleOf } from './words.js'

const JOBS = {
  add_project: 'Add a project',
  archive: 'Archive',
  dead_letter: 'Unreadable request',
  delete: 'Delete',
  empty_trash: 'Erase',
  exclude_from_project: 'Take out of the repository',
  export: 'Export',
  import: 'Import',
  include_in_project: 'Put in the repository',
  move: 'Move',
  move_project: 'Move a project',
  new: 'Create a conversation',
  reclaim: 'Erase leftovers',
  relocate: 'Relocate',
  remove_project: 'Stop carrying',
  rename: 'Rename a conversation',
  repair: 'Repair',
  restore: 'Restore',
  restore_trash: 'Restore from the trash',
  sweep: 'Auto-archive',
  sync_project: 'Sync',
  undo: 'Undo',
}

const EVENTS = {
  'attachments.erased': 'Attachments erased',
  'bridge.installed': 'Bridge installed',
  'bridge.removed': 'Bridge removed',
  'context.relocated': 'Messages carried in',
  'message.rejected': 'Request rejected',
  'project.added': 'Project added',
  'project.moved': 'Project moved',
  'project.removed': 'Project removed',
  'session.archived': 'Archived',
  'session.created': 'Started',
  'session.deleted': 'Deleted',
  'session.diverged': 'Forked in two',
  'session.erased': 'Erased',
  'session.excluded': 'Taken out of the repository',
  'session.exported': 'Exported',
  'session.forgotten': 'Forgotten',
  'session.imported': 'Imported',
  'session.moved': 'Moved',
  'session.quarantined': 'Quarantined',
  'session.regrouped': 'Put in its workspace',
  'session.removed': 'Disappeared',
  'session.renamed': 'Renamed',
  'session.repaired': 'Repaired',
  'session.restored': 'Restored',
  'session.undeleted': 'Restored from the trash',
  'session.ungrouped': 'Taken out of its workspace',
  'session.unrepaired': 'Repair undone',
  'settings.changed': 'Settings changed',
  'store.broken': 'Storage damaged',
  'store.repaired': 'Storage repaired',
  'workspace.added': 'Workspace added',
  'workspace.moved': 'Workspace moved',
}

const CAUSES = {
  command: 'A command',
  panel: 'The panel',
  dsh: 'A conversation in dsh',
  queue: 'Another program',
  'session-created': 'A new session',
  'file-changed': 'A changed file',
  timer: 'The clock',
  outside: 'dsh or another tool',
}

const REASONS = { 'over-limit': 'Over the limit', idle: 'Idle for too long', expired: 'Old, and over the limit' }

const STORAGE = {
  conversations: 'Conversations',
  subagents: 'Subagents',
  old_generations: 'Logs in older formats',
  attachments: 'Attachments',
  derived_images: 'Resized images',
  sidebar_cache: "dsh's sidebar cache",
  trash: 'Trash',
  quarantine: 'Originals of repairs',
  indexes: 'Indexes',
  records: 'Jobs and audit',
  other: 'Other',
}

const PARTS_OF_THE_HOME = {
  session_projcache: STORAGE.sidebar_cache,
  'workspace.json': "dsh's list of workspaces",
  attachments: STORAGE.attachments,
}

const from = (names) => (word) => (Object.hasOwn(names, word) ? t(names[word]) : said(word))

export const jobName = from(JOBS)
export const causeName = from(CAUSES)
export const reasonName = from(REASONS)
export const storageName = from(STORAGE)

/** A job's end, and what did not succeed, are told as the job's kind and the outcome. */
export function eventName({ event, outcome, before }) {
  const kind = event === 'job.finished' ? before : event.split('.')[0]
  return Object.hasOwn(JOBS, kind) ? t('{0}: {1}', jobName(kind), t(outcome)) : from(EVENTS)(event)
}

/** A result is about a conversation, which has a title or lacks one, or else about a folder or a part of the home. */
export function subjectOf({ id, title }) {
  if (title !== undefined) return titleOf({ title })
  if (/^session-[0-9a-f-]{36}$/.test(id)) return t('A conversation that is gone ({0})', id.slice(8, 16))
  return id?.includes('/') ? id : from(PARTS_OF_THE_HOME)(id)
}
