#!/usr/bin/env bash
# The control plane. tests/platforms has a stand-in for the kubelet.
source "$(dirname "$0")/../tools/common"
from_conda kubernetes-server 'kubernetes-server=1.34'
from_conda kubernetes-client 'kubernetes-client=1.34'
from_conda etcd etcd
expose "$TOOLS/kubernetes-server/bin/kube-apiserver"
expose "$TOOLS/kubernetes-server/bin/kube-controller-manager"
expose "$TOOLS/kubernetes-client/bin/kubectl"
expose "$TOOLS/etcd/bin/etcd"
