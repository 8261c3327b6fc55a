//! The source of a pod's volume or of a PersistentVolume, where it bears on placement.

use fairq_engine::{Disk, Name, PodVolume};
use serde::Deserialize;
use serde::de::IgnoredAny;
use smol_str::format_smolstr;

use super::fields::Metadata;

const EBS: &str = "ebs.csi.aws.com";
const GCE: &str = "pd.csi.storage.gke.io";
const AZURE_DISK: &str = "disk.csi.azure.com";
const CINDER: &str = "cinder.csi.openstack.org";
const VSPHERE: &str = "csi.vsphere.vmware.com";
const PORTWORX: &str = "pxd.portworx.com";

/// The CSI driver that replaced an in-tree provisioner, or else the name itself.
pub fn migrated(provisioner: Name) -> Name {
    Name::new_static(match provisioner.as_str() {
        "kubernetes.io/aws-ebs" => EBS,
        "kubernetes.io/gce-pd" => GCE,
        "kubernetes.io/azure-disk" => AZURE_DISK,
        "kubernetes.io/azure-file" => "file.csi.azure.com",
        "kubernetes.io/cinder" => CINDER,
        "kubernetes.io/vsphere-volume" => VSPHERE,
        "kubernetes.io/portworx-volume" => PORTWORX,
        _ => return provisioner,
    })
}

/// The sources are boxed, because most volumes have none of them.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Source {
    name: Name,
    ephemeral: Option<IgnoredAny>,
    persistent_volume_claim: Option<Box<Target>>,
    csi: Option<Box<Target>>,
    aws_elastic_block_store: Option<Box<Target>>,
    gce_persistent_disk: Option<Box<Target>>,
    azure_disk: Option<Box<Target>>,
    cinder: Option<Box<Target>>,
    vsphere_volume: Option<Box<Target>>,
    portworx_volume: Option<Box<Target>>,
    iscsi: Option<Box<Target>>,
    rbd: Option<Box<Target>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Target {
    /// Each source has its own word for what it points at.
    #[serde(
        rename = "claimName",
        alias = "volumeHandle",
        alias = "volumeID",
        alias = "pdName",
        alias = "diskURI",
        alias = "volumePath",
        alias = "iqn",
        alias = "image"
    )]
    id: Name,
    read_only: bool,
    driver: Name,
    monitors: Vec<Name>,
    pool: Name,
}

impl Source {
    pub fn persistent_disk(&self) -> Option<Disk> {
        let csi = self.csi.as_ref();
        let csi = csi.map(|csi| Disk { driver: csi.driver.clone(), handle: csi.id.clone() });
        csi.or_else(|| self.cloud_disk())
    }

    fn cloud_disk(&self) -> Option<Disk> {
        let sources = [
            (EBS, &self.aws_elastic_block_store),
            (GCE, &self.gce_persistent_disk),
            (AZURE_DISK, &self.azure_disk),
            (CINDER, &self.cinder),
            (VSPHERE, &self.vsphere_volume),
            (PORTWORX, &self.portworx_volume),
        ];
        sources.into_iter().find_map(|(driver, target)| {
            Some(Disk { handle: target.as_ref()?.id.clone(), driver: Name::new_static(driver) })
        })
    }

    pub fn add_to(&self, volumes: &mut Vec<PodVolume>, pod: &Metadata) {
        let claim = self.persistent_volume_claim.as_ref();
        volumes.extend(claim.map(|claim| PodVolume::Claim(claim.id.clone())));
        volumes.extend(self.ephemeral.map(|_| PodVolume::Ephemeral {
            claim: format_smolstr!("{}-{}", pod.name, self.name),
            pod_uid: pod.uid.clone(),
        }));
        volumes.extend(self.cloud_disk().map(PodVolume::Attached));

        let mut exclusive = |id, shared| volumes.push(PodVolume::Exclusive { id, shared });
        if let Some(disk) = &self.gce_persistent_disk {
            exclusive(format_smolstr!("gce/{}", disk.id), disk.read_only);
        }
        if let Some(disk) = &self.aws_elastic_block_store {
            exclusive(format_smolstr!("ebs/{}", disk.id), false);
        }
        if let Some(disk) = &self.iscsi {
            exclusive(format_smolstr!("iscsi/{}", disk.id), disk.read_only);
        }
        if let Some(disk) = &self.rbd {
            for monitor in &disk.monitors {
                exclusive(
                    format_smolstr!("rbd/{monitor}/{}/{}", disk.pool, disk.id),
                    disk.read_only,
                );
            }
        }
    }
}
