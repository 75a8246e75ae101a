// What the user and the model see of dsh-steward inside dsh: slash commands, tools and the page's routes.

import { addCommands } from './commands.mjs'
import { addRoutes } from './routes.mjs'
import { addTools } from './tools.mjs'

export function start(ctx) {
  for (const [service, add] of Object.entries({ commands: addCommands, tools: addTools, connection: addRoutes })) {
    ctx.inject([service], (scoped) => {
      try {
        add(scoped)
      } catch (error) {
        ctx.logger.warn(`dsh-steward: ${service}: ${error}`)
      }
    })
  }
}
