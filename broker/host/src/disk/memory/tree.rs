//! The folders: the entries that a reader sees, and those that the device holds.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Component, Path};
use std::sync::Arc;

use parking_lot::Mutex;
use rand::RngExt;
use rand::rngs::StdRng;

use super::content::Content;
use crate::disk::{Entry, Open};

type Folder = Arc<Mutex<Entries>>;

#[derive(Default)]
struct Entries {
    live: BTreeMap<String, Node>,
    durable: BTreeMap<String, Node>,
}

#[derive(Clone)]
enum Node {
    File(Arc<Mutex<Content>>),
    Folder(Folder),
}

/// Points a name at a node, or removes it.
struct Link {
    folder: Folder,
    name: String,
    node: Option<Node>,
}

impl Link {
    fn apply(&self, entries: &mut BTreeMap<String, Node>) {
        match &self.node {
            Some(node) => entries.insert(self.name.clone(), node.clone()),
            None => entries.remove(&self.name),
        };
    }
}

#[derive(Default)]
pub(super) struct Tree {
    root: Folder,
    /// Oldest first. The links of one change reach the device together or not at all.
    unsynced: Vec<Vec<Link>>,
}

impl Tree {
    pub fn file(&mut self, path: &Path, mode: Open) -> io::Result<Arc<Mutex<Content>>> {
        let link = self.link(path)?;
        match link.node {
            Some(Node::File(content)) => Ok(content),
            Some(Node::Folder(_)) => Err(ErrorKind::IsADirectory.into()),
            None if !mode.creates() => Err(ErrorKind::NotFound.into()),
            None => {
                let content = Arc::default();
                self.change(vec![Link { node: Some(Node::File(Arc::clone(&content))), ..link }]);
                Ok(content)
            }
        }
    }

    pub fn list(&self, folder: &Path) -> io::Result<Vec<Entry>> {
        let entry = |(name, node): (&String, &Node)| match node {
            Node::File(_) => Entry { name: name.clone(), is_folder: false, len: size(node) },
            Node::Folder(_) => Entry { name: name.clone(), is_folder: true, len: 0 },
        };
        Ok(self.folder(folder)?.lock().live.iter().map(entry).collect())
    }

    pub fn create_folder(&mut self, path: &Path) -> io::Result<()> {
        match (self.folder(path), path.parent()) {
            (Err(error), Some(parent)) if error.kind() == ErrorKind::NotFound => {
                self.create_folder(parent)?;
                let link = self.link(path)?;
                self.change(vec![Link { node: Some(Node::Folder(Folder::default())), ..link }]);
                Ok(())
            }
            (found, _) => found.map(drop),
        }
    }

    pub fn rename(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        let (mut source, mut target) = (self.link(from)?, self.link(to)?);
        match (source.node.as_ref().ok_or(ErrorKind::NotFound)?, &target.node) {
            _ if from == to => return Ok(()),
            _ if to.starts_with(from) => return Err(ErrorKind::InvalidInput.into()),
            (Node::File(_), Some(Node::Folder(_))) => return Err(ErrorKind::IsADirectory.into()),
            (Node::Folder(_), Some(Node::File(_))) => return Err(ErrorKind::NotADirectory.into()),
            (_, Some(Node::Folder(folder))) if !folder.lock().live.is_empty() => {
                return Err(ErrorKind::DirectoryNotEmpty.into());
            }
            _ => {}
        }
        target.node = source.node.take();
        self.change(vec![source, target]);
        Ok(())
    }

    pub fn remove(&mut self, path: &Path) -> io::Result<()> {
        let link = self.link(path)?;
        self.change(vec![Link { node: None, ..link }]);
        Ok(())
    }

    pub fn used(&self) -> u64 {
        size(&Node::Folder(Arc::clone(&self.root)))
    }

    /// A move between folders takes along the earlier changes to the other folder.
    pub fn sync(&mut self, path: &Path) -> io::Result<()> {
        let mut folders = vec![self.folder(path)?];
        let mut due = Vec::new();
        for change in std::mem::take(&mut self.unsynced).into_iter().rev() {
            let is_due = |link: &&Link| folders.iter().any(|folder| Arc::ptr_eq(folder, &link.folder));
            let (within, beyond): (Vec<_>, Vec<_>) = change.iter().partition(is_due);
            if within.is_empty() {
                self.unsynced.push(change);
            } else {
                folders.extend(beyond.iter().map(|link| Arc::clone(&link.folder)));
                due.push(change);
            }
        }
        self.unsynced.reverse();
        due.iter().rev().for_each(|change| persist(change));
        Ok(())
    }

    pub fn cut_power(&mut self, random: &mut StdRng) {
        let in_order = random.random_range(0..=self.unsynced.len());
        let reordered = random.random();
        for (index, change) in self.unsynced.drain(..).enumerate() {
            if index < in_order || (reordered && random.random()) {
                persist(&change);
            }
        }
        revert(&self.root, random);
    }

    fn change(&mut self, links: Vec<Link>) {
        links.iter().for_each(|link| link.apply(&mut link.folder.lock().live));
        self.unsynced.push(links);
    }

    fn folder(&self, path: &Path) -> io::Result<Folder> {
        let mut names = path.components().filter(|part| matches!(part, Component::Normal(_)));
        names.try_fold(Arc::clone(&self.root), |folder, name| {
            match folder.lock().live.get(&*name.as_os_str().to_string_lossy()) {
                Some(Node::Folder(child)) => Ok(Arc::clone(child)),
                Some(Node::File(_)) => Err(ErrorKind::NotADirectory.into()),
                None => Err(ErrorKind::NotFound.into()),
            }
        })
    }

    fn link(&self, path: &Path) -> io::Result<Link> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(ErrorKind::InvalidInput)?;
        let (folder, name) = (self.folder(parent)?, name.to_string_lossy().into_owned());
        let node = folder.lock().live.get(&name).cloned();
        Ok(Link { folder, name, node })
    }
}

fn persist(change: &[Link]) {
    change.iter().for_each(|link| link.apply(&mut link.folder.lock().durable));
}

fn revert(folder: &Folder, random: &mut StdRng) {
    let entries = folder.lock().durable.clone();
    for node in entries.values() {
        match node {
            Node::File(content) => content.lock().cut_power(random),
            Node::Folder(child) => revert(child, random),
        }
    }
    folder.lock().live = entries;
}

fn size(node: &Node) -> u64 {
    match node {
        Node::File(content) => content.lock().bytes().len() as u64,
        Node::Folder(folder) => folder.lock().live.values().map(size).sum(),
    }
}
