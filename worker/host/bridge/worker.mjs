// Reaches the worker's HTTP API on its owner-only socket.

import fs from 'node:fs'
import http from 'node:http'
import path from 'node:path'
import { Readable } from 'node:stream'
import { pipeline } from 'node:stream/promises'
import { RUN_FOLDER } from './server.mjs'

const ANSWER_TIMEOUT_MS = 30_000

export const WORKER_DOWN = 'dsh-steward is not running. Start it with `dsh-steward run`.'

export const panelAddress = () => JSON.parse(fs.readFileSync(path.join(RUN_FOLDER, 'panel.json'), 'utf8'))

/** Resolves with the response. `body` is anything that `Readable.from` takes, of `length` bytes. */
export async function send({ method, address, body = [], length = 0, signal }) {
  try {
    const socketPath = fs.realpathSync(path.join(RUN_FOLDER, 'api.sock'))
    if (fs.statSync(socketPath).uid !== fs.statSync(RUN_FOLDER).uid) throw new Error('not our socket')
    const headers = { authorization: `Bearer ${panelAddress().token}`, 'content-length': length }
    return await new Promise((resolve, reject) => {
      const request = http.request({ socketPath, path: address, method, headers, signal, agent: false }, resolve)
      pipeline(Readable.from(body), request.on('error', reject)).catch(reject)
    })
  } catch {
    throw new Error(signal.aborted ? 'dsh-steward did not answer in time.' : WORKER_DOWN)
  }
}

export async function ask(address, value) {
  const body = Buffer.from(JSON.stringify(value))
  const response = await send({
    method: 'POST',
    address,
    body,
    length: body.length,
    signal: AbortSignal.timeout(ANSWER_TIMEOUT_MS),
  })
  const reply = JSON.parse(Buffer.concat(await response.toArray()))
  if (response.statusCode !== 200) throw new Error(reply.error)
  return reply
}
