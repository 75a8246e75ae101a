// The worker's messages in Chinese. `{0}` stands for any text, which a translation keeps as `{0}` or translates as `<0>`.

export const MESSAGES = {
  // The page's own
  'dsh-steward is not running. Start it with `dsh-steward run`.':
    'dsh-steward 没有运行。请用 `dsh-steward run` 启动。',
  'dsh-steward did not answer in time.': 'dsh-steward 没有及时响应。',
  'dsh no longer knows this page. Reload it.': 'dsh 的登录已失效，请刷新页面。',
  'This address is out of date. Open the panel again with `dsh-steward panel`.':
    '这个地址已失效。请运行 `dsh-steward panel` 重新打开面板。',
  'It is open in dsh.': '已在 dsh 中打开。',
  'It will open when you go to the page of dsh.': '切换到 dsh 的页面后就会打开。',
  'Reload the page to go on with this conversation.': '请刷新页面以继续这个对话。',
  'Saved. It is in force now.': '已保存，立即生效。',
  'Sending the file…': '正在上传文件…',

  // Rules
  'already archived': '已经归档',
  'it is not archived': '尚未归档',
  'it is not archived; archive it first': '尚未归档，请先归档',
  'it is archived; restore it first': '已归档，请先还原',
}
