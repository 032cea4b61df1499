//! Looking at earlier revisions, and bringing them back.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Notice, OpenState, Result};
use crate::graph::Addr;
use crate::state::admin::{self, NodeChange, Restore, RestorePoint};
use crate::state::{LogEntry, LogPage, StoredNode, TxnId, View};

impl OpenState<'_> {
    /// The transactions, newest first. With `addr`, only those that changed that node or group.
    pub async fn log(&self, addr: Option<&Addr>, limit: Option<usize>) -> Result<LogPage> {
        let page = match addr {
            Some(addr) => admin::log_of(&self.state, addr, limit).await?,
            None => self.state.log(limit).await?,
        };
        self.pass_over(page.damaged.iter().map(|(_, damage)| damage));
        Ok(page)
    }

    pub async fn revision(&self, addr: &Addr, revision: u64) -> Result<Arc<StoredNode>> {
        Ok(admin::revision(&self.state, addr, revision).await?)
    }

    /// See [`admin::newest_secrets`].
    pub async fn newest_secrets(
        &self,
        view: &View,
        addrs: impl IntoIterator<Item = &Addr>,
    ) -> Result<BTreeMap<Addr, Vec<String>>> {
        Ok(admin::newest_secrets(&self.state, view, addrs).await?)
    }

    pub async fn changes_of(&self, txn: &TxnId) -> Result<(LogEntry, Vec<NodeChange>)> {
        Ok(admin::changes_of(&self.state, txn).await?)
    }

    /// Works out what a restore would write. This only reads.
    pub async fn prepare_restore(&self, point: RestorePoint) -> Result<Restore> {
        let restore = Restore::prepare(&self.state, point).await?;
        let is_restored = |addr: &&Addr| restore.nodes.iter().any(|it| it.current.addr == **addr);
        for record in restore.nodes.iter().flat_map(|node| &node.wanted.record) {
            if let Some(owner) = restore.view.owner_of(record).filter(|it| !is_restored(it)) {
                self.workspace.operator.notice(Notice::SharedId(owner));
            }
        }
        Ok(restore)
    }

    pub async fn restore(&self, restore: &Restore) -> Result<()> {
        Ok(restore.run(&self.state, &self.workspace.invocation).await?)
    }
}
