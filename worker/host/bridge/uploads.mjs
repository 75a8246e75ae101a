// Tells which attachments dsh is using that no log names yet (`Uploads` in worker/host/link.py).

export async function uploads(ctx) {
  const store = ctx.get('sessions')
  const open = store?.list() ?? []
  // Private: the files that were dropped on a draft and not yet sent.
  const staged = ctx.get('fileUploads') ? ctx.get('fileUploads').stagedFiles : new WeakMap()
  if (!(staged instanceof WeakMap)) throw new Error('this dsh does not tell which files its drafts hold')
  const drafts = open.flatMap((session) => [...(staged.get(session)?.values() ?? [])])
  // A tool stores an image at once, and its result is logged only by the end of the step.
  const steps = open
    .filter(({ id }) => ctx.get('agents')?.get(id)?.status === 'running')
    .map((session) => session.snapshotEvents().findLast(({ type }) => type === 'step/start')?.time ?? Date.now())
  // Last, so that whatever has just left a draft or a step is in its log.
  await Promise.all(open.map((session) => store.flush(session)))
  return { drafts: drafts.map(({ file }) => file.attachmentId), steps_began_at: steps }
}
