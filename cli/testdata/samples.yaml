# Data for outputs.txt.
run:
  web1:
    file_|-motd_|-/etc/motd_|-managed:
      {__id__: motd, __sls__: base, __run_num__: 1, name: /etc/motd, result: true, comment: "updated\nin place\n",
       changes: {diff: "-a\n+b\n", mode: [1, {x: null}]}, start_time: '10:00:00.000200', duration: 812.5}
    pkg_|-vim_|-vim_|-installed:
      {__id__: vim, __sls__: base, __run_num__: 0, name: vim, result: true, comment: fine, changes: {},
       start_time: '10:00:00.000100', duration: 0.25}
    cmd_|-go_|-false_|-run:
      {__id__: go, __sls__: base, __run_num__: 2, name: 'false', result: false, comment: [a, b], changes: odd,
       start_time: '10:00:01.000000', duration: 300, __parallel__: true, data: {k: 1},
       warnings: ["A rather long warning about a well-known argument, which is so long that it cannot fit on one line", Two]}
    service_|-ssh_|-ssh_|-running:
      {__id__: ssh, __sls__: base, __run_num__: 3, name: ssh, result: null, comment: would start, changes: {}}
names:
  web1:
    pkg_|-tools_|-a_|-installed: &tool
      {__id__: tools, __sls__: base, __run_num__: 0, name: a, result: true, comment: done, changes: {a: new},
       start_time: '10:00:00.000100', duration: 1.1}
    pkg_|-tools_|-b_|-installed: {<<: *tool, __run_num__: 1, name: b, changes: {}, duration: 2.2}
    pkg_|-tools_|-c_|-installed: {<<: *tool, __run_num__: 2, name: c, changes: {c: new}}
    pkg_|-tools_|-d_|-installed: {<<: *tool, __run_num__: 3, name: d, result: false, changes: {}}
orchestration:
  master:
    salt_|-roll_|-roll_|-state:
      {__run_num__: 0, name: roll, result: true, comment: ran, start_time: '10:00:00.000100', duration: 5.0,
       changes: {out: highstate, ret: {web1: {pkg_|-tools_|-a_|-installed: *tool}}}}
troubles: {web1: ["first\nerror", "\e[2Jsecond"], web2: "busy\nwait", web3: {}, web4: false}
mixed:
  web1: {10: ten, 9: nine, deep: [[a, "b\nc"], {2: x, 10: y}, '', null, 1.0e+20], text: "é\e[1m\r\nnext\rlast"}
  web2: "one\ntwo"
rows:
  web1:
    disks: [{free_space: 10, mount: /}, {free_space: 2000, mount: /home}]
    grid: [[a, bb], [ccc, d]]
    names: [x, a sentence that is long enough to be wrapped at the fiftieth character of its cell]
keys: {minions_rejected: [], minions_pre: [b, a], minions_denied: [d], minions: [web1], local: {master.pub: 'aa:bb'}}
silence: {web1: "Minion did not return. [No response]\nmore"}
