// What is wrong with one event of a log, in Chinese, written as in zh-messages.js. A leading `{0}` is a field.

export const DAMAGE = {
  // Where
  'event {0}: {1}': '事件 {0}：<1>',
  'event {0} ({1}): {2}': '事件 {0}（{1}）：<2>',
  '{0}, so dsh cannot store the log in its own version': '<0>，因此 dsh 无法把日志存为它自己的格式版本',

  // Rows
  'seq {0} stands where {1} belongs': '应为第 {1} 号的位置上是第 {0} 号',
  'a row with no valid seq stands where {0} belongs': '应为第 {0} 号的位置上是一个没有有效编号的行',
  'the line is not JSON': '这一行不是 JSON',
  'the row is not an object': '这一行不是对象',
  'an event is over the limit of {0} objects and lists': '某个事件超过了 {0} 个对象和列表的上限',
  "the file's name does not give its version": '文件名没有给出格式版本',

  // Fields
  '{0} is missing': '缺少 {0}',
  '{0} is null': '{0} 是 null',
  '{0} is not text': '{0} 不是文本',
  '{0} has the wrong type': '{0} 的类型有误',
  '{0} has a value that dsh does not allow': '{0} 的值不被 dsh 接受',
  '{0} has values that do not go together': '{0} 的各个值互相矛盾',
  '{0} is a field that dsh does not allow': 'dsh 不允许字段 {0}',
  '{0} is a field that dsh has retired': 'dsh 已弃用字段 {0}',
  '{0} is one that dsh does not know': 'dsh 不认识 {0} 的值',
  'type is one that dsh does not know': 'dsh 不认识这种事件',
  '{0} is "plugin", which dsh has retired': '{0} 是 dsh 已弃用的 "plugin"',
  '{0} is 2, which only dsh 0.1.1 reads': '{0} 是 2，只有 dsh 0.1.1 能读取',
  '{0} is newer than the log': '{0} 比这份日志的格式更新',
  '{0} is a kind of block that cannot stand here': '{0} 这种内容块不能出现在这里',
  '{0} holds a kind of block that no model sends': '{0} 含有模型不会发出的内容块',
  '{0} cannot stand here': '{0} 不能出现在这里',
  '{0} cannot be sent to the model': '{0} 无法发送给模型',
  '{0} names no image': '{0} 没有指向任何图片',
  '{0} cannot be queued': '{0} 不能排队',
  '{0} can only be true': '{0} 只能是 true',
  '{0} marks a value that is not set': '{0} 标记了一个未设置的值',
  '{0} does not go with the mode': '{0} 与模式不符',
  '{0} belongs to messages alone': '只有消息才能有 {0}',
  '{0} defines a tool in place': '{0} 就地定义了工具',
  '{0} belongs to added tools, and only to them': '{0} 必须且只能用于新增的工具',

  // References
  '{0} must name an earlier event': '{0} 必须指向更早的一个事件',
  '{0} must name earlier events': '{0} 必须指向更早的事件',
  '{0} must name earlier prompts': '{0} 必须指向更早的提问',
  '{0} repeats an event or is out of order': '{0} 重复了某个事件，或顺序有误',
  '{0} must be empty for a title that the user gave, and for no other': '当且仅当标题由用户给出时，{0} 必须为空',
  '{0} names another session': '{0} 指向另一个对话',
  '{0} names no outcome of this command': '{0} 没有指向这条命令的结果',
  'it repeats the id of another command': '它重复了另一条命令的编号',
  'it ends a command that never ran': '它结束了一条从未运行的命令',
  'it adds a tool that its request header does not define': '它添加了请求头里没有定义的工具',

  // Replies
  '{0} names a chunk': '{0} 指向了一个片段',
  '{0} must name the chunks of this reply': '{0} 必须指向这条回复的片段',
  '{0} holds a chunk that dsh cannot read': '{0} 含有 dsh 无法读取的片段',
  '{0} does not add up to the reply': '{0} 拼起来与回复不符',
  '{0} has an empty record': '{0} 有一条空记录',
  '{0} has a record with no text': '{0} 有一条没有文本的记录',
  '{0} has a record whose time is no number': '{0} 有一条时间不是数字的记录',
  'the chunks that end at seq {0} lie outside their step': '止于第 {0} 号的片段位于所属步骤之外',

  // Turns and steps
  'it lies outside a turn': '它不在任何轮次之内',
  'it lies outside a step': '它不在任何步骤之内',
  'it names another step than the open one': '它指向的不是进行中的步骤',
  'it names another step than the latest': '它指向的不是最近的步骤',
  'turn {0} has not ended': '第 {0} 轮尚未结束',
  'step {0} has not ended': '第 {0} 步尚未结束',
  'it starts turn {0} where turn {1} belongs': '它在应为第 {1} 轮的位置开始了第 {0} 轮',
  'it ends a turn that is not open': '它结束了一个并未进行的轮次',
  'step {0} of turn {1} belongs here': '这里应为第 {1} 轮的第 {0} 步',
  'it names another provider than the request': '它的提供方与请求的不同',
  'it does not follow the retry before it': '它与前一次重试不衔接',
  'it starts a retry that is not waiting': '它开始了一次并未等待的重试',
  'it changes queued input that is not there': '它改动了并不存在的排队输入',
  'it queues a message that is already waiting': '它让已在排队的消息再次排队',

  // Tool calls
  'a tool call of this step has no result': '这一步有工具调用没有结果',
  'it matches no call that the reply asked for': '它与回复要求的任何调用都不符',
  'it answers no open tool call': '它没有对应任何进行中的工具调用',
  'it answers a tool call that never started': '它对应的工具调用从未开始',
  'its parent belongs to another call': '它的上级属于另一次调用',
  'it repeats a nested call': '它重复了一次嵌套调用',
  'it matches no nested call that is under way': '它与进行中的任何嵌套调用都不符',
  '{0} is that of another call': '{0} 属于另一次调用',
  '{0} differs from the call that its source names': '{0} 与其来源所指的调用不同',
  '{0} stands in a result that is no error': '{0} 出现在并非错误的结果里',
  '{0} does not fit a call that a fork cut off': '{0} 与被分支截断的调用不符',
  '{0} does not fit a call that never started': '{0} 与从未开始的调用不符',

  // What the model is shown
  'another message came before the first system message': '第一条系统消息之前还有别的消息',
  'it comes before any system message, so that one more prompt would corrupt the log':
    '它位于所有系统消息之前，再提问一次就会损坏日志',
  'it comes before the first step, where the upgrade puts the system prompt':
    '它位于第一步之前，而升级会把系统提示词放在那里',
  'it changes the system prompt outside a step': '它在步骤之外改动了系统提示词',
  'it replaces the system message': '它替换了系统消息',
  'it does not cite every message that it replaces': '它没有列全所替换的消息',
  'it changes more than the content of one tool result': '它改动的不止一个工具结果的内容',
  'it names messages that the model is not shown': '它指向了模型看不到的消息',
  'it names an image that the model is not shown': '它指向了模型看不到的图片',

  // Compaction
  'another compaction has not ended': '另一次压缩尚未结束',
  'it does not list the messages that it stands for': '它没有列出所代表的消息',
  'this compaction already has its summary': '这次压缩已经有摘要',
  'the compaction succeeded with no summary': '压缩成功了，却没有摘要',
  'a turn begins or ends inside a compaction': '有轮次在压缩途中开始或结束',
  'it belongs to no open compaction': '它不属于任何进行中的压缩',
  'the compaction belongs to another turn': '这次压缩属于另一轮',
  'it replaces other messages than the compaction counted': '它替换的消息与压缩所统计的不同',

  // Forks and subagents
  'the header says that this is a fork, but nothing marks the end of what it inherited':
    '日志头表明这是分支，但没有标出继承内容的结尾',
  'the header says that more was inherited than the log holds': '日志头记录的继承内容比日志里的还多',
  'what the fork inherited ends in the middle of a reply': '分支继承的内容止于一条回复的中间',
  '{0} stands in a session whose header says that it is no fork': '{0} 出现在日志头表明并非分支的对话里',
  'the subagent has no descriptor, which says how it was started': '子代理缺少说明其启动方式的描述',
  'it lists a subagent twice': '它把一个子代理列了两次',
  'its subagent/catalog event disagrees with the log of {0}': '它的 subagent/catalog 事件与 {0} 的日志不一致',
}
