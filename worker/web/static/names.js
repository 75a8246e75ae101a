// Plain names for the words that jobs and audit records are stored with.

import { said, t } from './words.js'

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

const EVENTS = {}

const CAUSES = {}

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

const from = (names) => (word) => (Object.hasOwn(names, word) ? t(names[word]) : said(word))

export const jobName = from(JOBS)
export const causeName = from(CAUSES)
export const reasonName = from(REASONS)
export const storageName = from(STORAGE)

/** What did not succeed is recorded as its job's kind and its outcome. */
export function eventName(event) {
  const [kind, outcome] = event.split('.')
  return Object.hasOwn(JOBS, kind) && !Object.hasOwn(EVENTS, event) ? t('{0}: {1}', jobName(kind), t(outcome)) : from(EVENTS)(event)
}
