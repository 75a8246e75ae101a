// While the file exists, a session that is being closed says so in it, and stays half closed.
import fs from 'node:fs'
import { setTimeout } from 'node:timers/promises'

export function apply(ctx, { file }) {
  async function linger() {
    if (fs.existsSync(file)) fs.writeFileSync(file, 'closing')
    while (fs.existsSync(file)) await setTimeout(10)
  }
  ctx.on('agent/created', ({ agent }) => void agent.ctx.effect(() => linger), { global: true })
}
