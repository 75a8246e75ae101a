// Answers dsh's approval requests with the word in a file, in place of a user at the page.
import fs from 'node:fs'

export function apply(ctx, { file }) {
  const answer = (_, next) => (fs.existsSync(file) ? fs.readFileSync(file, 'utf8') : next())
  ctx.on('approval/request', answer, { prepend: true, global: true })
}
